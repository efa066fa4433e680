"""The algebra of displacement fields.

A field has shape (*grid, ndim) and stands for the map x -> x + field(x), in mm along the array
axes. Interpolation is linear, and past its edge an image or a field repeats the edge.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from morphodx.image.volume import Floats, Floats32
from morphodx.registration.inverse import invert_into
from morphodx.registration.jacobian import jacobian_into
from morphodx.registration.layout import Layout, checked
from morphodx.registration.sample import IDENTITY, NO_FIELD, sample_into
from morphodx.runtime.errors import MorphodxError


def apply_matrix(image: ArrayLike, matrix: ArrayLike, spacing: ArrayLike | None = None) -> Floats32:
    """Return x -> image(matrix @ x) on the image's own grid."""
    values = checked("image", image)
    layout = Layout.of(values.shape, spacing)
    in_voxels = layout.mm_to_stack_vox @ _checked_matrix(matrix, layout) @ layout.stack_vox_to_mm
    source = layout.pack_image(values)
    out = np.empty_like(source)
    sample_into(source, in_voxels.astype(np.float32), NO_FIELD, out)
    return layout.unpack_image(out)


def warp(image: ArrayLike, field: ArrayLike, spacing: ArrayLike | None = None) -> Floats32:
    """Return x -> image(x + field(x))."""
    values = checked("image", image)
    layout, stack = _packed("field", field, spacing)
    _require_one_grid("image and field", values.shape, layout.shape)
    source = layout.pack_image(values)
    out = np.empty_like(source)
    sample_into(source, IDENTITY, stack, out)
    return layout.unpack_image(out)


def matrix_field(
    matrix: ArrayLike, shape: Sequence[int], spacing: ArrayLike | None = None
) -> Floats32:
    """Return the field of x -> matrix @ x on a grid."""
    sizes = checked("shape", shape)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu":
        raise MorphodxError(f"shape must be two or three whole numbers; got {shape!r}.")
    layout, ndim = Layout.of(tuple(sizes.tolist()), spacing), len(sizes)
    change = (_checked_matrix(matrix, layout) - np.eye(ndim + 1)) * (*layout.spacing_mm, 1)
    indices = np.indices(layout.shape, np.float32, sparse=True)
    field = layout.zero_field()
    for axis, (*slopes, shift) in enumerate(change[:ndim].tolist()):
        *others, last = (slope * index for slope, index in zip(slopes, indices, strict=True))
        np.add(sum(others, shift), last, out=field[..., axis])
    return field


def compose(first: ArrayLike, then: ArrayLike, spacing: ArrayLike | None = None) -> Floats32:
    """Return the field of x -> then(first(x)).

    Warping by it equals warping by `then`, and warping the result by `first`.
    """
    layout, first_stack = _packed("first", first, spacing)
    then_layout, then_stack = _packed("then", then, spacing)
    _require_one_grid("first and then", layout.shape, then_layout.shape)
    out = np.empty_like(first_stack)
    sample_into(then_stack, IDENTITY, first_stack, out)
    out += first_stack
    return layout.unpack_field(out)


def invert(field: ArrayLike, spacing: ArrayLike | None = None) -> Floats32:
    """Return the inverse: `compose(inverse, field)` is zero. In a fold, it is one of several."""
    layout, stack = _packed("field", field, spacing)
    out = np.empty_like(stack)
    invert_into(stack, out)
    return layout.unpack_field(out)


def jacobian_determinant(field: ArrayLike, spacing: ArrayLike | None = None) -> Floats32:
    """Return the ratio by which x -> x + field(x) scales volume at each voxel; <= 0 in a fold.

    Differences are central, and one-sided at the edges.
    """
    layout, stack = _packed("field", field, spacing)
    out = np.empty_like(stack[:1])
    jacobian_into(stack, out)
    return layout.unpack_image(out)


def _packed(name: str, field: ArrayLike, spacing: ArrayLike | None) -> tuple[Layout, Floats32]:
    values = checked(name, field)
    if values.shape[-1:] != (values.ndim - 1,):
        raise MorphodxError(
            f"{name} must have shape (I, J, 2) or (I, J, K, 3); got {values.shape}."
        )
    layout = Layout.of(values.shape[:-1], spacing)
    return layout, layout.pack_field(values)


def _checked_matrix(matrix: ArrayLike, layout: Layout) -> Floats:
    values = checked("matrix", matrix)
    size = len(layout.shape) + 1
    if values.shape != (size, size):
        raise MorphodxError(
            f"matrix must be {size}×{size} for a {size - 1}D grid; got shape {values.shape}."
        )
    return values.astype(np.float64)


def _require_one_grid(names: str, a: tuple[int, ...], b: tuple[int, ...]) -> None:
    if a != b:
        raise MorphodxError(f"{names} must lie on one grid; got {a} and {b}.")
