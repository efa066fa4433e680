"""How well each pipeline did: intervals, ROC curves and confusion matrices."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from morphodx.report.figures.sheet import (
    INK,
    MUTED,
    PALETTE,
    RULE,
    WIDTH,
    Box,
    Sheet,
    class_labels,
    house_style,
)
from morphodx.report.verdict import chance
from morphodx.report.words import is_baseline, metric_heading, score
from morphodx.study.results import Results

_ROW = 0.27


@house_style()
def draw(results: Results) -> dict[str, Figure]:
    return {"scores": _intervals(results), "roc": _roc(results), "confusion": _confusion(results)}


def _line_styles(results: Results) -> dict[str, dict[str, Any]]:
    colours, dashes = cycle(PALETTE), cycle([":", "--", "-."])
    return {
        name: {"color": MUTED, "ls": next(dashes), "lw": 1.1}
        if is_baseline(name)
        else {"color": next(colours), "ls": "-", "lw": 2.2 if name == results.headline else 1.2}
        for name in results.outcomes
    }


def _intervals(results: Results) -> Figure:
    height = _ROW * len(results.outcomes)
    sheet, styles = Sheet(height + 0.75), _line_styles(results)
    colours = [style["color"] for style in styles.values()]
    rows = np.arange(len(styles))
    heights = 0.22 + _ROW * (rows + 0.5)
    for y, name in zip(heights, styles, strict=True):
        sheet.text(1.95, y, name, ha="right", weight="bold" if name == results.headline else None)
    panels = (("balanced_accuracy", 100, chance(results), 2.1), ("auc", 1, 0.5, 5.65))
    for metric, unit, level, left in panels:
        estimates = [outcome.metrics[metric] for outcome in results.outcomes.values()]
        low, high = unit * np.array([estimate.ci95 for estimate in estimates]).T
        box = Box(left, 0.22, 2.75, height)
        axes = sheet.axes(box)
        axes.axvline(unit * level, color=RULE, lw=1.2, zorder=0)
        axes.hlines(rows, low, high, colors=colours, lw=1.8)
        means = [unit * estimate.mean for estimate in estimates]
        axes.scatter(means, rows, c=colours, s=30, clip_on=False)
        axes.text(unit * level, -0.6, "chance", ha="center", size=8, color=MUTED)
        axes.set_xlim(min(low.min(), unit * level) - 0.04 * unit, unit)
        axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=metric_heading(metric))
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=6, steps=[1, 2, 10])
        for y, estimate in zip(heights, estimates, strict=True):
            sheet.text(box.right + 0.45, y, score(estimate.mean, metric), ha="right")
    return sheet.figure


def _roc(results: Results) -> Figure:
    labels, styles = class_labels(results.cohort.classes), _line_styles(results)
    classes = list(results.outcomes[results.headline].roc)
    columns = min(len(classes), 3)
    side = 3.0 if columns == 1 else 2.25
    height = math.ceil(len(classes) / columns) * (side + 0.85)
    sheet = Sheet(height if columns == 1 else height + 0.1 + 0.2 * math.ceil(len(styles) / 3))
    for index, name in enumerate(classes):
        row, column = divmod(index, columns)
        left = 1.5 if columns == 1 else 0.65 + column * (side + 0.7)
        box = Box(left, 0.3 + row * (side + 0.85), side, side)
        rest = labels[results.cohort.classes[0]] if len(labels) == 2 else "the rest"
        sheet.text(box.centre, box.top - 0.14, f"{labels[name]} against {rest}")
        axes = sheet.axes(box)
        axes.plot([0, 1], [0, 1], color=RULE, lw=0.8)
        for pipeline, outcome in results.outcomes.items():
            curve = outcome.roc[name]
            label = f"{pipeline} (AUC {outcome.metrics['auc'].mean:.2f})"
            x, y = curve.false_positive_rate, curve.true_positive_rate
            axes.plot(x, y, label=label, clip_on=False, **styles[pipeline])
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set(xlabel="1 − specificity", ylabel="Sensitivity")
    handles = axes.get_legend_handles_labels()[0]
    if columns == 1:
        axes.legend(loc="center left", bbox_to_anchor=(1.1, 0.5), fontsize=9, labelspacing=0.8)
    else:
        sheet.figure.legend(handles=handles, loc="lower center", ncols=3)
    return sheet.figure


def _confusion(results: Results) -> Figure:
    labels = list(class_labels(results.cohort.classes).values())
    margin = 0.3 + 0.075 * max(map(len, labels))
    cell_width = min(max(0.8, margin - 0.25), (WIDTH - margin - 0.3) / len(labels))
    width, height = margin + cell_width * len(labels) + 0.25, 0.42 * len(labels) + 0.85
    columns = int(np.clip(WIDTH // width, 1, 3))
    sheet = Sheet(height * math.ceil(len(results.outcomes) / columns))
    for index, (name, outcome) in enumerate(results.outcomes.items()):
        row, column = divmod(index, columns)
        left = (column + 0.5) * WIDTH / columns - width / 2 + margin
        box = Box(left, row * height + 0.35, cell_width * len(labels), 0.42 * len(labels))
        weight = "bold" if name == results.headline else None
        sheet.text(box.centre, box.top - 0.14, name, weight=weight)
        sheet.text(box.left - margin + 0.12, box.middle, "True", rotation=90, size=8, color=MUTED)
        sheet.text(box.centre, box.bottom + 0.3, "Predicted", size=8, color=MUTED)
        _matrix(sheet, box, outcome.confusion, labels)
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
