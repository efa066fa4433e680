"""Check the caller's arrays, and carry them to and from the form that the kernels take.

Kernels take C-ordered float32 stacks of shape (channels, I, J, K). An image has one channel. A
field has one for each of the last two or three axes, and is in voxels. A slice has I = 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morphodx.image.volume import Floats, Floats32
from morphodx.runtime.errors import MorphodxError

# Kernels are vectorised along K, so axes shorter than this are moved to the front.
_LONG_AXIS = 32
# Intensities are clipped at this multiple of the 99th percentile of the brighter voxels.
_HEADROOM = 1.5
_SAMPLE_SIZE = 4096


@dataclass(frozen=True)
class Layout:
    """A caller's grid. `axes` lists its axes in the kernels' order."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    axes: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], spacing: ArrayLike | None) -> "Layout":
        ndim = len(shape)
        if ndim not in (2, 3) or sorted(shape)[-2] < 2 or min(shape) < 1:
            raise MorphodxError(
                "Registration takes 2D or 3D images with at least two axes longer than 1; "
                f"got shape {shape}."
            )
        steps = np.asarray(np.ones(ndim) if spacing is None else spacing)
        if (
            steps.shape != (ndim,)
            or steps.dtype.kind not in "iuf"
            or not all(0 < step < np.inf for step in steps.tolist())
        ):
            raise MorphodxError(
                f"spacing must be {ndim} positive numbers, the mm between voxels along each axis; "
                f"got {spacing!r}."
            )
        axes = sorted(range(ndim), key=lambda axis: min(shape[axis], _LONG_AXIS))
        return cls(shape, tuple(map(float, steps)), tuple(axes))

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return (1, *(self.shape[axis] for axis in self.axes))[-3:]

    @property
    def stack_spacing_mm(self) -> tuple[float, ...]:
        return (1.0, *(self.spacing_mm[axis] for axis in self.axes))[-3:]

    @property
    def stack_vox_to_mm(self) -> Floats:
        """The (ndim + 1, 4) matrix from a stack's (i, j, k, 1) to the caller's position."""
        matrix = np.zeros((len(self.axes) + 1, 4))
        for column, axis in enumerate(self.axes, 3 - len(self.axes)):
            matrix[axis, column] = self.spacing_mm[axis]
        matrix[-1, -1] = 1
        return matrix

    @property
    def mm_to_stack_vox(self) -> Floats:
        matrix = self.stack_vox_to_mm.T
        return np.divide(1, matrix, out=np.zeros(matrix.shape), where=matrix != 0)

    def pack_image(self, image: NDArray[Any]) -> Floats32:
        stack = np.require(image.transpose(self.axes), np.float32, ["C", "W"])
        return stack.reshape(1, *self.stack_shape)

    def unpack_image(self, stack: Floats32) -> Floats32:
        image = np.empty(self.shape, np.float32)
        image.transpose(self.axes)[...] = stack[0]
        return image

    def pack_field(self, field_mm: NDArray[Any]) -> Floats32:
        stack = np.empty((len(self.axes), *self.stack_shape), np.float32)
        for channel, axis in zip(stack, self.axes, strict=True):
            np.divide(field_mm[..., axis].transpose(self.axes), self.spacing_mm[axis], out=channel)
        return stack

    def zero_field(self) -> Floats32:
        """Each component lies in one run of memory, where it is quickest to fill and to read."""
        ndim = len(self.axes)
        return np.zeros((ndim, *self.shape), np.float32).transpose(*range(1, ndim + 1), 0)

    def unpack_field(self, stack: Floats32) -> Floats32:
        """Return the field in mm. A component that the stack lacks is zero."""
        field_mm = self.zero_field()
        for channel, axis in zip(stack[::-1], self.axes[::-1], strict=False):
            component = field_mm[..., axis].transpose(self.axes)
            np.multiply(channel.reshape(component.shape), self.spacing_mm[axis], out=component)
        return field_mm


def checked(name: str, values: ArrayLike) -> NDArray[Any]:
    """Return `values` as an array of finite real numbers. Kernels would index memory with a NaN."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise MorphodxError(f"{name} must be an array, with rows of one length.") from error
    if array.dtype.kind not in "biuf":
        raise MorphodxError(f"{name} must hold real numbers; got {array.dtype}.")
    if not np.isfinite(array).all():
        raise MorphodxError(f"{name} holds NaN or infinite values. Replace them first.")
    return array


def pack_pair(
    moving: ArrayLike, reference: ArrayLike, spacing: ArrayLike | None
) -> tuple[Layout, Floats32]:
    """Return two images as one stack, moving first, with their common range mapped to 0...1."""
    images = checked("moving", moving), checked("reference", reference)
    if images[0].shape != images[1].shape:
        raise MorphodxError(
            f"moving and reference must have one shape; got {images[0].shape} and "
            f"{images[1].shape}. Resample one onto the other's grid first."
        )
    layout = Layout.of(images[0].shape, spacing)
    low = min(float(image.min()) for image in images)
    span = max(float(image.max()) for image in images) - low or 1.0
    pair = np.empty((2, *layout.stack_shape), np.float32)
    for channel, image in zip(pair, images, strict=True):
        # Scaled before the cast, so that a large offset costs no precision.
        precise = image.astype(np.result_type(image, np.float32), copy=False)
        np.divide(precise.transpose(layout.axes) - low, span, out=channel)
    # The largest difference sets the size of every step, so one hot voxel would stall the search.
    bright = pair[pair > pair.mean()]
    bright = bright[:: 1 + bright.size // _SAMPLE_SIZE]
    if bright.size:
        rank = int(0.99 * bright.size)
        ceiling = _HEADROOM * np.partition(bright, rank)[rank]
        if ceiling < 1:
            np.minimum(pair / ceiling, 1, out=pair)
    return layout, pair
