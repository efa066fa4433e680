"""The pipelines of Zhang and Wang (2015): key slices, their fields, PCA and three SVMs."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from morphodx.evaluation import KeySliceKernel, Pipeline, pca_pipelines
from morphodx.features.block import FeatureBlock
from morphodx.features.displacement import to_polar
from morphodx.features.slices import Slices
from morphodx.runtime.workers import Workers
from morphodx.study.measure import Measured
from morphodx.study.settings import DisplacementSettings

HEADLINE = "displacement+pca+tsvm"


class DisplacementFeatures(ExitStack):
    """Three blocks on disk: the intensities that choose slices, and the field's two components."""

    def __init__(self, slices: Slices, settings: DisplacementSettings, folder: Path) -> None:
        super().__init__()
        self._slices, self._settings = slices, settings
        sizes = slices.brain.sum(axis=(1, 2))
        self._blocks = [self.enter_context(FeatureBlock(sizes, folder)) for _ in range(3)]

    def add(self, measured: Measured) -> None:
        intensities = self._slices.take(measured.scaled_t1)[self._slices.brain]
        field_mm = measured.fields["field_mm"]
        components = to_polar(field_mm) if self._settings.components == "polar" else field_mm
        for block, row in zip(self._blocks, (intensities, *components), strict=True):
            block.append(row)

    def pipelines(self, workers: Workers) -> list[Pipeline]:
        by_slice = workers.map(
            lambda index: [block.gram(index) for block in self._blocks],
            range(len(self._slices.indices)),
            title="Comparing scans",
        )
        grams = np.stack(list(by_slice), axis=1)
        kernel = KeySliceKernel(grams[0], grams[1:], self._settings.key_fraction)
        return pca_pipelines("displacement", kernel, variance=self._settings.variance)
