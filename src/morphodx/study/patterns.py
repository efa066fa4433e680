"""What the headline model's scores go with in the brain: maps, and a table by region."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from morphodx.atlas import regions_on
from morphodx.cohort import Cohort
from morphodx.evaluation import Outcome, Samples
from morphodx.evaluation.source import Columns
from morphodx.features.frame import Frame
from morphodx.features.lattice import Lattice
from morphodx.features.plan import Part, Plan
from morphodx.image.volume import Floats, Volume
from morphodx.learn.arrays import Indices
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.workers import Workers
from morphodx.study.patterns_folds import FoldPatterns, mean_cosine

UNIT = "standard deviations within classes"

_STRIP_VALUES = 2_000_000
_LEAST_VOXELS = 4  # fewer are a sliver that the field of view grazes
_COLUMNS = {
    **{"contrast": str, "measure": str, "region": str, "side": str, "voxels": int},
    **{"pattern_sd": float, "fold_low": float, "fold_high": float, "same_sign": float},
}


@dataclass(frozen=True, eq=False)
class Pattern:
    """One measure, in one class against the controls. Volumes are 0 outside the lattice's mask."""

    patient: str
    measure: str
    lattice: Lattice
    mean: Volume  # over the folds, in `UNIT`
    same_sign: Volume  # the share of folds that have the mean's sign
    agreement: float | None  # the mean cosine between two folds' maps


@dataclass(frozen=True, eq=False)
class Patterns:
    control: str
    folds: int
    # By class, the patients first: the `agreement` that noise would reach on these folds.
    agreement_of_noise: dict[str, float | None]
    maps: tuple[Pattern, ...]
    # By contrast and measure, the largest first:
    #   contrast, measure, region, side, voxels
    #   pattern_sd            the mean over the region's voxels and the folds
    #   fold_low, fold_high   the least and the greatest of the folds' means
    #   same_sign             the share of folds that have the sign of pattern_sd
    regions: pd.DataFrame

    def regions_of(self, pattern: Pattern) -> pd.DataFrame:
        table = self.regions
        contrast = _contrast(pattern.patient, self.control)
        return table[(table["contrast"] == contrast) & (table["measure"] == pattern.measure)]

    def images(self) -> dict[str, Volume]:
        """Return the maps by file stem. Contrasts are numbered, as class names are users' text."""
        images: dict[str, Volume] = {}
        for each in self.maps:
            number = list(self.agreement_of_noise).index(each.patient) + 1
            stem = "pattern_" + re.sub(r"\W+", "_", each.measure.lower()).strip("_")
            suffix = f"_contrast{number}" if number > 1 else ""
            images |= {stem + suffix: each.mean, f"{stem}_same_sign{suffix}": each.same_sign}
        return images

    def summary(self) -> dict[str, Any]:
        maps = [
            {
                "contrast": _contrast(each.patient, self.control),
                "measure": each.measure,
                "agreement": each.agreement,
                "agreement_of_noise": self.agreement_of_noise[each.patient],
            }
            for each in self.maps
        ]
        return {"unit": UNIT, "folds": self.folds, "maps": maps}


@dataclass(frozen=True, eq=False)
class _Sums:
    """What is kept of the folds' patterns over some columns. The first axis is the class."""

    mean: Floats
    same_sign: Floats
    inner_products: Floats  # (classes, folds, folds)
    by_region: Floats  # (classes, folds, regions)


def find_patterns(
    plan: Plan,
    blocks: Sequence[Columns],
    outcome: Outcome,
    samples: Samples,
    cohort: Cohort,
    frame: Frame,
    workers: Workers,
) -> Patterns:
    """Return the patterns of the training folds' models, or raise `Unavailable`."""
    parts = [(part, part.lattice) for part in plan.parts if part.lattice]
    if not parts:
        raise Unavailable("the headline's feature has no map on the template, as auto's has")
    if not outcome.train_scores:
        raise Unavailable("the headline's classifier gives no scores for its training scans")
    others = [name for name in cohort.classes if name not in (cohort.patient, cohort.control)]
    patients = [cohort.patient, *others]
    compared = [cohort.classes.index(name) for name in patients]
    folds = FoldPatterns.of(outcome.train_scores, samples, compared)
    if not folds.scan_weights.any():
        raise Unavailable("the headline gives every scan the same score")

    atlas_on = cache(partial(regions_on, space=frame.space))
    maps, tables, workers = {}, {}, replace(workers, progress=False)
    for place, (part, lattice) in enumerate(parts):
        atlas = atlas_on(lattice.grid)
        index = atlas.index[lattice.mask].astype(np.intp)
        if "grey" in part.name:  # less of it at the wall must not read as a smaller ventricle
            index[atlas.is_ventricle[index]] = 0
        sums = _sums_of(part, blocks, folds, index, workers)
        for k, patient in enumerate(patients):
            mean, same_sign = (_on(lattice, values[k]) for values in (sums.mean, sums.same_sign))
            agreement = mean_cosine(sums.inner_products[k])
            maps[k, place] = Pattern(patient, part.name, lattice, mean, same_sign, agreement)
            tables[k, place] = _table(atlas.table, np.bincount(index), sums.by_region[k]).assign(
                contrast=_contrast(patient, cohort.control), measure=part.name
            )
    regions = pd.concat([tables[key] for key in sorted(tables)], ignore_index=True)
    return Patterns(
        control=cohort.control,
        folds=len(outcome.train_scores),
        agreement_of_noise=dict(zip(patients, folds.agreement_of_noise(), strict=True)),
        maps=tuple(maps[key] for key in sorted(maps)),
        regions=regions[list(_COLUMNS)].astype(_COLUMNS),
    )


def _contrast(patient: str, control: str) -> str:
    return f"{patient} vs {control}"


def _sums_of(
    part: Part, blocks: Sequence[Columns], folds: FoldPatterns, index: Indices, workers: Workers
) -> _Sums:
    block, first = divmod(part.columns.start, blocks[0].shape[1])
    classes, count, _ = folds.scan_weights.shape
    width = max(1, _STRIP_VALUES // max(blocks[block].shape[0], classes * count))
    work = partial(_sums_of_strip, blocks[block], first, width, folds, index)
    means, shares, inner_products, by_region = [], [], np.zeros(1), np.zeros(1)
    for sums in workers.map(work, range(0, len(index), width), title=f"Pattern of {part.name}"):
        means.append(sums.mean)
        shares.append(sums.same_sign)
        inner_products, by_region = inner_products + sums.inner_products, by_region + sums.by_region
    return _Sums(np.hstack(means), np.hstack(shares), inner_products, by_region)


def _sums_of_strip(
    block: Columns, first: int, width: int, folds: FoldPatterns, index: Indices, start: int
) -> _Sums:
    here = index[start : start + width]
    patterns = folds(block.read(first + start, first + start + len(here)))
    regions = index.max() + 1
    return _Sums(
        mean=patterns.mean(axis=1),
        same_sign=_same_sign(patterns),
        inner_products=patterns @ patterns.swapaxes(1, 2),
        by_region=np.array(
            [[np.bincount(here, row, regions) for row in each] for each in patterns]
        ),
    )


def _same_sign(by_fold: Floats) -> Floats:
    """Return the share of the folds, which are the last axis but one, with their mean's sign."""
    return (by_fold * by_fold.mean(axis=-2, keepdims=True) > 0).mean(axis=-2)


def _on(lattice: Lattice, values: Floats) -> Volume:
    data = np.zeros(lattice.grid.shape, np.float32)
    data[lattice.mask] = values
    return Volume(data, lattice.grid)


def _table(names: pd.DataFrame, voxels: Indices, sums_by_fold: Floats) -> pd.DataFrame:
    numbers = 1 + np.flatnonzero(voxels[1:] >= _LEAST_VOXELS)
    by_fold = sums_by_fold[:, numbers] / voxels[numbers]
    table = names.loc[numbers].assign(
        voxels=voxels[numbers],
        pattern_sd=by_fold.mean(axis=0),
        fold_low=by_fold.min(axis=0),
        fold_high=by_fold.max(axis=0),
        same_sign=_same_sign(by_fold),
    )
    return table.sort_values("pattern_sd", key=abs, ascending=False, kind="stable")
