"""How well each pipeline did: intervals, ROC curves and confusion matrices."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from morphodx.report import lineup
from morphodx.report.facts import chance
from morphodx.report.figures.sheet import (
    INK,
    MUTED,
    PALETTE,
    RULE,
    WIDTH,
    Box,
    Sheet,
    class_labels,
    drawable,
    house_style,
)
from morphodx.report.words import is_baseline, metric_heading, score
from morphodx.study.results import Results

_ROW, _TIGHT_ROW, _MANY_ROWS = 0.27, 0.2, 16
_LETTER = 0.078  # the width of a bold letter, at most


@house_style()
def draw(results: Results) -> dict[str, Figure]:
    return {"scores": _intervals(results), "roc": _roc(results), "confusion": _confusion(results)}


def _line_styles(results: Results) -> dict[str, dict[str, Any]]:
    bold = lineup.headlines(results)
    pipelines = {
        name: {"color": colour, "ls": "-", "lw": 2.2 if name in bold else 1.2}
        for name, colour in zip(lineup.featured(results), PALETTE, strict=False)
    }
    return pipelines | {
        name: {"color": MUTED, "ls": dashes, "lw": 1.1}
        for name, dashes in zip(lineup.baselines(results), cycle([":", "--", "-."]), strict=False)
    }


def _intervals(results: Results) -> Figure:
    groups, bold = lineup.groups(results), lineup.headlines(results)
    titles = np.cumsum([0, *(1 + len(group.pipelines) for group in groups)])
    count, names = titles[-1], [name for group in groups for name in group.pipelines]
    rows = np.setdiff1d(np.arange(count), titles)
    pitch = _ROW if count <= _MANY_ROWS else _TIGHT_ROW
    sheet, colours = Sheet(pitch * count + 0.75), []
    heights = 0.22 + pitch * (np.arange(count) + 0.5)
    for group, row, colour in zip(groups, titles, cycle(PALETTE), strict=False):
        colours += [MUTED if is_baseline(group.pipelines[0]) else colour] * len(group.pipelines)
        title = drawable(group.title) + ", ranked" * group.ranked
        sheet.text(0.1, heights[row] + 0.02, title, ha="left", color=colours[-1], weight="bold")
    for y, name in zip(heights[rows], names, strict=True):
        weight = "bold" if name in bold else None
        sheet.text(0.22, y, drawable(name), ha="left", size=8.5, weight=weight)
    margin = 0.35 + _LETTER * max(len(drawable(name)) for name in names)
    width = (WIDTH - margin) / 2
    panels = (("balanced_accuracy", 100, chance(results)), ("auc", 1, 0.5))
    for column, (metric, unit, level) in enumerate(panels):
        estimates = [results.outcomes[name].metrics[metric] for name in names]
        low, high = unit * np.array([estimate.ci95 for estimate in estimates]).T
        box = Box(margin + column * width, 0.22, width - 0.75, pitch * count)
        axes = sheet.axes(box)
        axes.axvline(unit * level, color=RULE, lw=1.2, zorder=0)
        axes.hlines(rows, low, high, colors=colours, lw=1.8)
        means = [unit * estimate.mean for estimate in estimates]
        axes.scatter(means, rows, c=colours, s=26, clip_on=False)
        axes.text(unit * level, -0.6, "chance", ha="center", size=8, color=MUTED)
        axes.set_xlim(min(low.min(), unit * level) - 0.04 * unit, unit)
        axes.set(ylim=(count - 0.5, -0.5), yticks=[], xlabel=metric_heading(metric))
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=6, steps=[1, 2, 10])
        for y, estimate in zip(heights[rows], estimates, strict=True):
            sheet.text(box.right + 0.45, y, score(estimate.mean, metric), ha="right", size=8.5)
    return sheet.figure


def _roc(results: Results) -> Figure:
    labels, styles = class_labels(results.cohort.classes), _line_styles(results)
    classes = list(results.outcomes[results.headline].roc)
    columns = min(len(classes), 3)
    side = 3.0 if columns == 1 else 2.25
    height = math.ceil(len(classes) / columns) * (side + 0.85)
    keys_across = 3 if max(map(len, styles)) <= 24 else 2
    key_height = 0.1 + 0.2 * math.ceil(len(styles) / keys_across)
    sheet = Sheet(height if columns == 1 else height + key_height)
    for index, name in enumerate(classes):
        row, column = divmod(index, columns)
        left = 1.0 if columns == 1 else 0.65 + column * (side + 0.7)
        box = Box(left, 0.3 + row * (side + 0.85), side, side)
        rest = labels[results.cohort.classes[0]] if len(labels) == 2 else "the rest"
        sheet.text(box.centre, box.top - 0.14, f"{labels[name]} against {rest}")
        axes = sheet.axes(box)
        axes.plot([0, 1], [0, 1], color=RULE, lw=0.8)
        for pipeline, style in styles.items():
            outcome = results.outcomes[pipeline]
            curve = outcome.roc[name]
            label = f"{drawable(pipeline)} (AUC {outcome.metrics['auc'].mean:.2f})"
            x, y = curve.false_positive_rate, curve.true_positive_rate
            axes.plot(x, y, label=label, clip_on=False, **style)
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set(xlabel="1 − specificity", ylabel="Sensitivity")
    handles = axes.get_legend_handles_labels()[0]
    if columns == 1:
        axes.legend(loc="center left", bbox_to_anchor=(1.1, 0.5), fontsize=9, labelspacing=0.8)
    else:
        sheet.figure.legend(handles=handles, loc="lower center", ncols=keys_across)
    return sheet.figure


def _confusion(results: Results) -> Figure:
    labels = list(class_labels(results.cohort.classes).values())
    margin = 0.3 + 0.075 * max(map(len, labels))
    cell_width = min(max(0.8, margin - 0.25), (WIDTH - margin - 0.3) / len(labels))
    width, height = margin + cell_width * len(labels) + 0.25, 0.42 * len(labels) + 0.85
    columns = int(np.clip(WIDTH // width, 1, 3))
    names, bold = lineup.featured(results), lineup.headlines(results)
    sheet = Sheet(height * math.ceil(len(names) / columns))
    for index, name in enumerate(names):
        row, column = divmod(index, columns)
        left = (column + 0.5) * WIDTH / columns - width / 2 + margin
        box = Box(left, row * height + 0.35, cell_width * len(labels), 0.42 * len(labels))
        title, weight = drawable(name), "bold" if name in bold else None
        size = min(9, 9 * (width - 0.3) / (_LETTER * len(title)))
        sheet.text(box.centre - 0.1, box.top - 0.14, title, size=size, weight=weight)
        sheet.text(box.left - margin + 0.12, box.middle, "True", rotation=90, size=8, color=MUTED)
        sheet.text(box.centre, box.bottom + 0.3, "Predicted", size=8, color=MUTED)
        _matrix(sheet, box, results.outcomes[name].confusion, labels)
    return sheet.figure


def _matrix(sheet: Sheet, box: Box, scans: np.ndarray, labels: list[str]) -> None:
    shares = scans / scans.sum(axis=1, keepdims=True)
    width, height = box.width / len(labels), box.height / len(labels)
    cells = []
    for (row, column), share in np.ndenumerate(shares):
        cell = Box(box.left + column * width, box.top + row * height, width, height)
        cells.append(cell.corners)
        text, colour = f"{share:.0%} ({scans[row, column]:.1f})", "white" if share > 0.6 else INK
        sheet.text(cell.centre, cell.middle, text, size=7.5, color=colour)
        if row == column:
            sheet.text(box.left - 0.06, cell.middle, labels[row], ha="right", size=8)
            sheet.text(cell.centre, box.bottom + 0.12, labels[row], size=8)
    colours = colormaps["Blues"](0.05 + 0.85 * shares.ravel())
    sheet.polygons(cells, facecolors=colours, edgecolors="white")
