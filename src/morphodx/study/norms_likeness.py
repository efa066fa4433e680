"""Whether a scan is unlike those that a model was trained on, patients included."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from morphodx.features.frame import class_levels
from morphodx.features.images import ScanImages
from morphodx.features.kinds import AlignedImages, HeadImages
from morphodx.features.slices import default_axis
from morphodx.image.volume import Floats
from morphodx.study.model_fields import field, names, number, numbers, positive_definite, whole
from morphodx.study.norms_fit import LEAST_PEOPLE, age_range

FLAGGED_SHARE = 0.05

# Each sign's title, and the words for a low and a high value.
SIGNS = {
    "fit": ("Fit to the template", "a worse fit to the template", "a closer fit to the template"),
    "tissue": ("Amount of tissue", "less brain tissue", "more brain tissue"),
    "pattern": (
        "Grey matter's distance from the controls'",
        "grey matter that is nearer to the controls' average",
        "grey matter that is further from the controls' average",
    ),
    "detail": ("Fine detail", "less fine detail (blur)", "more fine detail (noise or sharpening)"),
    "noise": ("Noise in white matter", "smoother white matter", "noisier white matter"),
    "grey_level": ("Brightness of grey matter", "darker grey matter", "brighter grey matter"),
    "csf_level": ("Brightness of CSF", "darker CSF", "brighter CSF"),
}

_RIDGE = 0.05  # of each sign's own variance: near twins among the signs would be a hair trigger
_LEAST_SD = 1e-3
_NAMED_Z = 2.0
_PLANES = (0.35, 0.5, 0.65)  # of the way through the brain
_COARSE_MM = 6.0
_PURE_WHITE = 0.9


def image_signs(images: ScanImages) -> dict[str, float]:
    """Return what tells scanners and processing apart. None depends on the unit of intensity."""
    frame, signs = images.frame, {}
    template, axis = frame.template, default_axis(frame.grid)
    with_brain = np.flatnonzero(np.moveaxis(template.brain, axis, 0).any(axis=(1, 2)))
    chosen = with_brain[(len(with_brain) * np.array(_PLANES)).astype(int)]
    shown, brain, white = (
        np.moveaxis(volume, axis, 0)[chosen]
        for volume in (images.shown, template.brain, template.white)
    )
    coarse_steps = np.maximum(np.rint(_COARSE_MM / np.delete(frame.grid.spacing_mm, axis)), 2)
    fine, coarse = _bends(shown, (1, 1)), _bends(shown, coarse_steps.astype(int))
    signs["detail"] = float(np.log(fine[brain].mean() / coarse[brain].mean()))
    if isinstance(images, HeadImages):
        signs |= {name: images.anatomy.measures[name] for name in ("grey_level", "csf_level")}
    elif isinstance(images, AlignedImages):
        csf, grey, bright = class_levels(images.as_read[template.brain]).tolist()
        signs |= {"grey_level": grey / bright, "csf_level": csf / bright}
    if "grey_level" in signs and (white > _PURE_WHITE).any():
        signs["noise"] = float(np.log(fine[white > _PURE_WHITE].mean() + 1e-3))
    return signs


def _bends(planes: Any, steps: Any) -> Any:
    """Return the size of the second differences within each plane."""
    return np.float32(1e-6) + sum(
        np.abs(np.roll(planes, step, axis) + np.roll(planes, -step, axis) - 2 * planes)
        for axis, step in enumerate(steps, start=1)
    )


class Judgement(NamedTuple):
    distance: float
    limit: float
    flagged_share: float  # of ordinary new scans
    z: dict[str, float]  # by sign, against the training scans

    @property
    def is_unlike(self) -> bool:
        return self.distance > self.limit

    @property
    def why(self) -> str:
        ranked = sorted(self.z.items(), key=lambda item: -abs(item[1]))
        named = [SIGNS[name][1 + (z > 0)] for name, z in ranked[:3] if abs(z) > _NAMED_Z]
        if not named:
            return "no one sign stands out, but together they are unusual"
        return f"it has {', and '.join(named)}"


@dataclass(frozen=True, eq=False)
class Likeness:
    """The mean and covariance of some signs, and how far held-out training scans lay from them."""

    people: int
    signs: tuple[str, ...]
    mean: Floats
    covariance: Floats
    limit: float
    ages: tuple[float, float] | None

    def judge(self, signs: Mapping[str, float]) -> Judgement:
        values = np.array([signs.get(name, np.nan) for name in self.signs])
        apart = np.where(np.isfinite(values), values - self.mean, 0)
        z = apart / np.sqrt(np.diag(self.covariance))
        distance = float(_distance(apart, self.covariance))
        share = _above(self.people) / (self.people + 1)
        return Judgement(
            distance, self.limit, share, dict(zip(self.signs, z.tolist(), strict=True))
        )

    def summary(self) -> dict[str, Any]:
        return {
            "people": self.people,
            "signs": list(self.signs),
            "mean": self.mean.tolist(),
            "covariance": self.covariance.tolist(),
            "limit": self.limit,
            "ages": list(self.ages) if self.ages else None,
        }

    @classmethod
    def restore(cls, summary: Mapping[str, Any]) -> "Likeness":
        signs, has_ages = names(summary, "signs", SIGNS), field(summary, "ages", list | None)
        return cls(
            whole(summary, "people", LEAST_PEOPLE, 10**7),
            signs,
            numbers(summary, "mean", (len(signs),)),
            positive_definite(summary, "covariance", (len(signs), len(signs))),
            max(number(summary, "limit", 0, 1e12), 0.1),
            tuple(numbers(summary, "ages", (2,)).tolist()) if has_ages else None,
        )


def fit_likeness(signs: Mapping[str, Floats], ages: Floats) -> Likeness | None:
    """Each sign has a value for each person; one that any person lacks is not used."""
    used = tuple(name for name in SIGNS if name in signs and np.isfinite(signs[name]).all())
    if not used or (n := len(ages)) < LEAST_PEOPLE:
        return None
    values = np.stack([signs[name] for name in used], axis=1)
    apart = values - values.mean(axis=0)
    scatter = apart.T @ apart
    from_others = apart * (n / (n - 1))
    among_others = (scatter - from_others[:, :, None] * apart[:, None]) / (n - 2)
    held_out = np.sort(_distance(from_others, _steadied(among_others)))
    # Rounded, so that it is no one's own.
    limit = float(np.ceil(20 * held_out[-_above(n)]) / 20)
    known = ages[np.isfinite(ages)]
    span = age_range(known) if len(known) >= max(LEAST_PEOPLE, n / 2) else None
    return Likeness(n, used, values.mean(axis=0), _steadied(scatter / (n - 1)), limit, span)


def _above(people: int) -> int:
    """A new scan is as likely to take any rank among the held-out ones."""
    return max(1, round(FLAGGED_SHARE * (people + 1)))


def _steadied(covariance: Floats) -> Floats:
    return covariance + np.eye(covariance.shape[-1]) * (_RIDGE * covariance + _LEAST_SD**2)


def _distance(apart: Floats, covariance: Floats) -> Floats:
    """Mahalanobis's, for one scan or for a stack of scans and matrices."""
    return np.sqrt((apart * np.linalg.solve(covariance, apart[..., None])[..., 0]).sum(axis=-1))
