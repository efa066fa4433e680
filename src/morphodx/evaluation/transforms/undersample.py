"""A coarser grid."""

from dataclasses import dataclass

import numpy as np

from morphodx.evaluation.matrix import Matrix
from morphodx.evaluation.source import ArrayColumns, Columns, Source
from morphodx.evaluation.transforms import Transform
from morphodx.learn.arrays import Bools, Indices
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.settings import Number, setting


@dataclass(frozen=True)
class Undersample(Transform):
    """Keep one voxel in `factor` along each axis. Candidate key slices all stay."""

    linear = True
    factor: int = setting(2, Number(int, 2, 20))

    def prepare(self, source: Source, earlier: tuple[Transform, ...]) -> Source:
        if earlier:
            raise Unavailable("undersample must come straight after the feature")
        if source.cells is None or source.positions_mm is None:
            raise Unavailable("undersample needs a feature whose columns are voxels on a grid")
        cells, groups = source.cells, len(source.group_sizes)
        group = np.repeat(np.arange(groups), source.group_sizes)
        if source.key_fraction is not None:
            cells = cells * np.diff(cells, axis=0)[np.diff(group) == 0].any(axis=0)
        kept = (cells % self.factor == 0).all(axis=1)
        if not kept.any():
            raise Unavailable(f"undersampling by {self.factor} leaves no voxel")
        sizes = np.bincount(group[kept], minlength=groups)
        blocks = [_keep(block, kept, sizes) for block in source.blocks]
        return Source(blocks, sizes, source.positions_mm[kept], source.key_fraction, kept)


def _keep(block: Columns, kept: Bools, sizes: Indices) -> ArrayColumns:
    strips = Matrix.of_blocks([block], keep=False).strips()
    return ArrayColumns(np.hstack([strip[:, kept[span]] for span, strip in strips]), sizes)


STEPS = {"undersample": Undersample()}
