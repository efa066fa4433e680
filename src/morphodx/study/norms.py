"""The group summaries that a model carries, to set a new scan against. They feed no classifier."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphodx.features.block import FeatureBlock
from morphodx.features.frame import Frame
from morphodx.features.lattice import Lattice
from morphodx.image.volume import Floats, Floats32, Volume
from morphodx.runtime.cache import Arrays
from morphodx.runtime.errors import ScanError, Unavailable
from morphodx.study.model_fields import field, names
from morphodx.study.norms_comparison import Comparison, Deviation
from morphodx.study.norms_fit import Controls, Expected, Sums, design_of, terms_of
from morphodx.study.norms_grey import GreyNorms, fit_grey, grey_at, grey_lattice, w_scores
from morphodx.study.norms_likeness import Likeness, fit_likeness, image_signs
from morphodx.study.scans import Prepared

if TYPE_CHECKING:
    from morphodx.cohort import Cohort

VOLUMES = (
    *("hippocampus_left_ml", "hippocampus_right_ml", "ventricles_ml"),
    *("gm_ml", "wm_ml", "csf_ml", "brain_fraction"),
)


class Measures(NamedTuple):
    grey: Floats32 | None
    icv_ml: float
    log_shares: dict[str, float]  # by `VOLUMES`: the log of a share of the intracranial volume
    signs: dict[str, float]


def measure_scan(prepared: Prepared, lattice: Lattice | None) -> Measures | None:
    """Return None for a scan that cannot be measured, which must not cost it its score."""
    if (images := prepared.images) is None:
        return None
    ml = prepared.volumes_ml
    icv_ml = ml.get("icv_ml") or np.nan
    shares = {name: ml[name] / icv_ml for name in VOLUMES if name in ml}
    shares = shares or {"brain_fraction": prepared.brain_fraction}
    try:
        grey = None if lattice is None else grey_at(lattice, images)
        signs = image_signs(images)
    except (ScanError, Unavailable):
        return None
    if grey is not None and not np.isfinite(grey).all():
        return None
    signs |= {"fit": prepared.verdict.template_fit, "tissue": prepared.brain_fraction}
    logs = {name: float(np.log(np.maximum(share, 1e-6))) for name, share in shares.items()}
    return Measures(grey, icv_ml, logs, signs)


@dataclass(frozen=True, eq=False)
class Norms:
    """A part is None where too few people would stand behind it. `Norms()` holds nothing."""

    controls: Controls | None = None
    volume_names: tuple[str, ...] = ()
    volumes: Sums | None = None
    grey: GreyNorms | None = None
    likeness: Likeness | None = None

    def compare(self, prepared: Prepared, age: float | None, sex: str | None) -> Comparison:
        scan = measure_scan(prepared, self.grey.lattice if self.grey else None)
        if scan is None or prepared.images is None:
            return Comparison()
        found, signs = Comparison(), scan.signs
        if self.controls:
            found = self._against(self.controls, scan, np.nan if age is None else age, sex)
            if self.grey and scan.grey is not None:
                signs = signs | {"pattern": self.grey.distance(scan.grey, self.controls.people)}
        if likeness := self.likeness:
            found = replace(found, likeness=likeness.judge(signs), training_ages=likeness.ages)
        icv_ml = scan.icv_ml if np.isfinite(scan.icv_ml) else None
        return replace(found, frame=prepared.images.frame, icv_ml=icv_ml)

    def _against(self, controls: Controls, scan: Measures, age: float, sex: Any) -> Comparison:
        # The fit is never carried beyond the controls' ages.
        age = float(np.clip(age, *controls.ages)) if controls.ages else np.nan
        terms = terms_of(age, sex if isinstance(sex, str) else None, scan.icv_ml)
        found = Comparison(
            controls=controls.people,
            terms=tuple(controls.terms[n] for n in controls.known(terms)),
            control_ages=controls.ages,
            compared_at_age=age if np.isfinite(age) else None,
        )
        if self.volumes and set(self.volume_names) <= scan.log_shares.keys():
            logs = np.array([scan.log_shares[name] for name in self.volume_names])
            in_logs = _deviations(self.volume_names, logs, controls.expect(self.volumes, terms))
            found = replace(found, volumes=tuple(_as_volume(d, scan.icv_ml) for d in in_logs))
        if (grey := self.grey) and scan.grey is not None:
            w_map = np.full(grey.lattice.grid.shape, np.nan, np.float32)
            centre, sd, _ = controls.expect(grey.points, terms)
            w_map[grey.lattice.mask] = w_scores(scan.grey, centre, sd)
            expected = controls.expect(grey.regions, terms)
            regions = _deviations(grey.region_names, grey.region_means(scan.grey), expected)
            regions = sorted((r for r in regions if r.expected > 0), key=lambda r: -abs(r.w))
            found = replace(found, w_map=Volume(w_map, grey.lattice.grid), regions=tuple(regions))
        return found

    def summary(self) -> dict[str, Any]:
        parts = {"controls": self.controls, "grey": self.grey, "likeness": self.likeness}
        summaries = {name: part.summary() if part else None for name, part in parts.items()}
        return summaries | {"volumes": list(self.volume_names)}

    def arrays(self) -> dict[str, NDArray[Any]]:
        volumes = self.volumes.arrays("volume") if self.volumes else {}
        return volumes | (self.grey.arrays() if self.grey else {})

    @classmethod
    def restore(cls, summary: Mapping[str, Any], arrays: Arrays) -> "Norms":
        """Raise ValueError for anything that `summary` and `arrays` would not have given."""
        stored = {n: field(summary, n, dict | None) for n in ("controls", "grey", "likeness")}
        likeness = Likeness.restore(stored["likeness"]) if stored["likeness"] else None
        if not stored["controls"]:
            return cls(likeness=likeness)
        controls = Controls.restore(stored["controls"])
        terms, volumes = len(controls.terms), names(summary, "volumes", VOLUMES)
        sums = Sums.restore(arrays, "volume", terms, len(volumes))
        grey = GreyNorms.restore(stored["grey"], arrays, terms) if stored["grey"] else None
        return cls(controls, volumes, sums, grey, likeness)


class NormsFinder(ExitStack):
    """Keeps a coarse map for each person on disk. A person counts once, by their first scan."""

    def __init__(self, frame: Frame, folder: Path) -> None:
        super().__init__()
        self._frame = frame
        self._lattice: Lattice | None = None
        with suppress(Unavailable):
            self._lattice = grey_lattice(frame)
        sizes = self._lattice.group_sizes if self._lattice else np.zeros(1, np.intp)
        self._block = self.enter_context(FeatureBlock(sizes, folder))
        self._first: dict[str, tuple[str, str, Measures]] = {}

    def measure(self, prepared: Prepared) -> Measures | None:
        return measure_scan(prepared, self._lattice)

    def add(self, person: str, label: str, scan: str, measured: Measures | None) -> None:
        if measured and person not in self._first:
            self._first[person] = label, scan, measured._replace(grey=None)
            if measured.grey is not None:
                self._block.append(measured.grey)

    def norms(self, cohort: "Cohort") -> Norms:
        """Only scans of `cohort` count."""
        table = cohort.scans.set_index("scan").reindex(columns=["age", "sex"])
        people = {n: each for n, each in enumerate(self._first.values()) if each[1] in table.index}
        if not people:
            return Norms()
        labels, scans, measures = zip(*people.values(), strict=True)
        age = table.loc[list(scans), "age"].to_numpy(float, na_value=np.nan)
        sex = table.loc[list(scans), "sex"].to_numpy(object, na_value=None)
        icv_ml = np.array([each.icv_ml for each in measures])
        signs = _complete([each.signs for each in measures])
        design = design_of(np.array(labels) == cohort.control, age, sex, icv_ml)
        if design is None:
            return Norms(likeness=fit_likeness(signs, age))
        grey, logs = None, _complete([each.log_shares for each in measures])
        if self._lattice:
            rows = np.array(list(people))
            grey, signs["pattern"] = fit_grey(self._block, rows, self._lattice, self._frame, design)
        volumes = design.sums(np.array([*logs.values()]).reshape(len(logs), len(age)).T)
        norms = Norms(design.controls, tuple(logs), volumes, grey, fit_likeness(signs, age))
        # As a saved model has them, to the last digit.
        return Norms.restore(norms.summary(), norms.arrays())


def _complete(rows: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
    """Return the columns for which every row has a number."""
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in rows[0]}
    return {name: column for name, column in columns.items() if np.isfinite(column).all()}


def _deviations(titles: Sequence[str], values: Floats, expected: Expected) -> list[Deviation]:
    centre, sd, t = expected
    rows = np.stack([values, centre, centre - t * sd, centre + t * sd, (values - centre) / sd], 1)
    return [
        Deviation(title, value, middle, low, high, w, t)
        for title, (value, middle, low, high, w) in zip(titles, rows.tolist(), strict=True)
    ]


def _as_volume(logs: Deviation, icv_ml: float) -> Deviation:
    in_ml = logs.name.endswith("_ml")
    shares = np.exp(np.clip([logs.value, logs.expected, logs.low, logs.high], -20, 5))
    value, expected, low, high = (shares * (icv_ml if in_ml else 1)).tolist()
    return replace(logs, value=value, expected=expected, low=low, high=high, in_ml=in_ml)
