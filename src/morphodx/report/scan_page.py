"""The page of one scored scan. It needs neither matplotlib nor an atlas, so that it is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from morphodx.features.frame import Frame
from morphodx.features.slices import default_axis
from morphodx.report import words
from morphodx.report.figures.scan_map import LIMIT, colour_bar, map_tiles
from morphodx.report.figures.view import View
from morphodx.report.images import jpeg_address, png_address
from morphodx.report.pages import write_page
from morphodx.study.norms_comparison import Comparison, Deviation
from morphodx.study.norms_fit import LEAST_PEOPLE
from morphodx.study.norms_grey import FWHM_MM
from morphodx.study.norms_likeness import SIGNS

if TYPE_CHECKING:
    from morphodx.study.model import Model
    from morphodx.study.predict import Scored

_OTHER_SHARES = (0.01, 0.05, 0.1, 0.25, 0.5)
_METRICS = ("auc", "balanced_accuracy", "sensitivity", "specificity")
_REGIONS_SHOWN = 10
_PICTURE_PIXELS = 360
_VOLUME_TITLES = {
    "hippocampus_left_ml": "Left hippocampus",
    "hippocampus_right_ml": "Right hippocampus",
    "ventricles_ml": "Ventricles",
    "gm_ml": "Grey matter",
    "wm_ml": "White matter",
    "csf_ml": "CSF",
    "brain_fraction": "All tissue in view",
}
_SEXES = {"F": "Female", "M": "Male"}
_TERM_TITLES = {"age": "age", "sex": "sex", "head_size": "head size"}


def write_scan_page(path: Path, model: "Model", scored: "Scored") -> None:
    is_scored = scored.probabilities is not None
    content = {
        # The usual notice would call this scan simulated too, and it may be real.
        "simulated": False,
        "model_is_simulated": model.simulated,
        "scored": scored,
        "name": scored.participant_id or Path(scored.scan).name,
        "facts": _facts(scored),
        "reason": (scored.verdict.reason or "").rstrip("."),
        "picture": _picture(scored, model.input.frame),
        "answer": _answer(model, scored) if is_scored else None,
        "columns": 1,
        "chance": chance,
    }
    if is_scored:
        comparison = scored.comparison or Comparison()
        content |= _against_norms(comparison, scored.age, model.control)
        content |= {"training": _training(model), "cautions": _cautions(scored, comparison)}
    write_page(path, template="scan.html", **content)


def chance(probability: float) -> str:
    """No cohort is large enough to vouch for more than two digits, or for certainty."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else words.percent(probability)


def at_share(probability: float, *, trained: float, share: float) -> float:
    """Return a class's probability if it had another share, the others keeping their ratio."""
    own, others = probability * share / trained, (1 - probability) * (1 - share) / (1 - trained)
    return own / (own + others)


def _facts(scored: "Scored") -> list[str]:
    age = None if scored.age is None else f"Age {round(scored.age, 1):g}"
    return [fact for fact in (age, _SEXES.get(scored.sex or "")) if fact]


def _picture(scored: "Scored", frame: Frame) -> dict[str, Any] | None:
    if (pixels := scored.picture) is None:
        return None
    sides, is_head = ("L", "R"), pixels.ndim == 3
    if not is_head:
        view = View.of_frame(frame, default_axis(frame.grid))
        sides, pixels = view.sides, view.thumbnail(pixels, _PICTURE_PIXELS)
    return {"address": jpeg_address(Image.fromarray(pixels)), "sides": sides, "is_head": is_head}


def _answer(model: "Model", scored: "Scored") -> dict[str, Any]:
    about, probabilities = model.positive, dict(scored.probabilities or {})
    proportions, calibration = model.class_proportions, model.weights.calibration
    # The classes are parted where their scores are equal. With no slope, a model that learnt
    # nothing gives every scan that same probability, which then parts no one.
    even = calibration.probabilities(np.zeros((1, len(model.classes))))[0]
    return {
        "predicted": scored.predicted,
        "likeliest": max(probabilities, key=probabilities.__getitem__),
        "about": about,
        "probabilities": probabilities,
        "proportions": proportions,
        "threshold": float(even[-1]) if len(even) == 2 and calibration.slope else None,
        "elsewhere": {
            share: at_share(probabilities[about], trained=proportions[about], share=share)
            for share in _OTHER_SHARES
        },
    }


def _training(model: "Model") -> dict[str, Any]:
    def figure(metric: str) -> tuple[str, str, str]:
        estimate, unit = model.metrics[metric], "" if metric == "auc" else "%"
        low, high = (words.score(end, metric) for end in estimate.ci95)
        value = words.score(estimate.mean, metric) + unit
        return words.METRIC_TITLES[metric], value, f"95% interval {low}–{high}"

    return {
        "pipeline": model.pipeline,
        "people": model.people,
        "predictors": model.predictors.columns,
        "confounds": model.confounds.columns,
        "figures": [figure(metric) for metric in _METRICS if metric in model.metrics],
    }


def _cautions(scored: "Scored", comparison: Comparison) -> list[str]:
    found = []
    if why := comparison.why_unlike:
        found.append(
            f"The scan is unlike the training data, so the probability may mislead: {why}."
        )
    if scored.verdict.qc == "warn":
        found.append(f"Quality control gave a warning: {scored.verdict.reason}.")
    return found


def _against_norms(comparison: Comparison, age: float | None, control: str) -> dict[str, Any]:
    w_map, frame = comparison.w_map, comparison.frame
    tiles = map_tiles(w_map, frame) if w_map and frame else []
    return {
        "comparison": comparison,
        "against": _against(comparison, control),
        "age_caution": _age_caution(comparison, age),
        "volumes": _volume_rows(comparison),
        "regions": [(row.name, row) for row in comparison.regions[:_REGIONS_SHOWN]],
        "outside": sum(row.is_outside for row in comparison.regions),
        "tiles": [tile._asdict() | {"address": jpeg_address(tile.image)} for tile in tiles],
        "columns": max(len(tiles), 1) if len(tiles) < 4 else 4,
        "colour_bar": png_address(colour_bar()),
        "map_limit": LIMIT,
        "fwhm_mm": FWHM_MM,
        "signs": SIGNS,
    }


def _volume_rows(comparison: Comparison) -> list[tuple[str, Deviation]]:
    rows = [(_VOLUME_TITLES[row.name], row) for row in comparison.volumes]
    if any(row.in_ml for _, row in rows):
        return rows
    hippocampi = {r.name: r for r in comparison.regions if r.name.endswith("Hippocampus")}
    return [
        (f"Grey matter, {name.lower()}", hippocampi[name]) for name in sorted(hippocampi)
    ] + rows


def _against(comparison: Comparison, control: str) -> str:
    if comparison.frame is None:
        return "The scan could not be set against the controls."
    if not comparison.controls:
        return (
            f"The model holds no norms. They need {LEAST_PEOPLE} controls or more, so that no "
            "one's own brain can be read from them."
        )
    terms = [title for term, title in _TERM_TITLES.items() if term in comparison.terms]
    text = f"The scan is set against {comparison.controls:,} controls ({control})"
    text += f" aged {_span(comparison.control_ages)}" if comparison.control_ages else ""
    return text + (f", allowing for {words.listed(terms)}." if terms else ".")


def _age_caution(comparison: Comparison, age: float | None) -> str | None:
    at_age = comparison.compared_at_age
    if not comparison.controls or (age is not None and at_age == age):
        return None
    if comparison.control_ages is None:
        why = "Age is not allowed for: too few controls had one, or their ages were too alike"
    elif at_age is None:
        why = "No age was given, so the comparison is with controls of all those ages"
    else:
        why = (
            "This person's age is outside the controls'. The norms are not extrapolated: the "
            f"comparison is with age {at_age:g}"
        )
    return f"{why}. A difference in age can pass for a finding, here and in the map."


def _span(ages: tuple[float, float]) -> str:
    return f"about {ages[0]:g} to {ages[1]:g}"
