"""What the rest of a study knows of its scans, whichever kind they are."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from morphodx.features.frame import Frame
from morphodx.features.images import Kind, ScanImages
from morphodx.features.slices import default_axis
from morphodx.image.volume import Floats
from morphodx.preprocess.quality import Verdict
from morphodx.runtime.cache import Arrays, Cache


@dataclass(frozen=True, eq=False)
class Prepared:
    """One scan on the frame. One that failed may still have a result, for a user to overrule."""

    verdict: Verdict
    picture: NDArray[np.uint8] | None = None  # of a raw head or an outline; never with a face
    images: ScanImages | None = None  # None if there is no result, or this is only an outline
    brain_fraction: float = np.nan
    volumes_ml: dict[str, float] = field(default_factory=dict)
    steps: Arrays = field(default_factory=dict)  # the report shows their means over the cohort
    fingerprint: Floats | None = None  # of every scan that has a result, to find copies by
    notes: str | None = None  # which DICOM series was taken, or which repeats were averaged
    has_skull: bool | None = None  # known only of a raw head
    keeps_head_size: bool = False  # a map that could not be divided by intracranial volume
    is_foreign: bool = False  # it failed as another kind of input than a model needs

    @property
    def has_result(self) -> bool:
        return self.fingerprint is not None

    def outline(self) -> "Prepared":
        """Return it with a picture in place of its images."""
        images, picture = self.images, self.picture
        if images and picture is None:
            axis = default_axis(images.frame.grid)
            has_brain = np.moveaxis(images.frame.template.brain, axis, 0).any(axis=(1, 2))
            middle = images.shown.take(int(np.flatnonzero(has_brain).mean()), axis)
            picture = np.rint(255 * middle).astype(np.uint8)
        return replace(self, images=None, picture=picture)


Identity = tuple[str, Callable[[], Prepared]]


class Scans(Protocol):
    """A cohort's scans. Preparing one does only what its kind lacks, and sees no label."""

    @property
    def kind(self) -> Kind: ...

    @property
    def frame(self) -> Frame: ...

    @property
    def cache(self) -> Cache: ...

    def prepare(self, scan: str) -> Prepared: ...

    def identify(self, scan: str) -> Identity:
        """Return a hash of all that preparing a scan reads, and the way to prepare just that."""
        ...
