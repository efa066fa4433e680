import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from registration.phantoms import GRIDS, inside, positions_mm, sampled, smooth_field, warped

from morphodx.registration import (
    apply_matrix,
    compose,
    invert,
    jacobian_determinant,
    matrix_field,
    warp,
)
from morphodx.runtime.errors import MorphodxError


def random_matrix(rng, ndim):
    matrix = np.eye(ndim + 1)
    matrix[:ndim] += rng.uniform(-0.15, 0.15, (ndim, ndim + 1)) * [*[1] * ndim, 20]
    return matrix


@given(
    st.lists(st.integers(2, 40), min_size=2, max_size=2),
    st.sampled_from([(), (1,), (2,), (33,)]),
    st.integers(0, 99),
)
def test_warp_equals_scipy_on_any_grid_even_far_outside_it(long_axes, third_axis, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.permutation([*long_axes, *third_axis]))
    spacing = rng.uniform(0.5, 3, len(shape))
    image, field = rng.random(shape), rng.normal(0, 8, (*shape, len(shape)))

    np.testing.assert_allclose(
        warp(image, field, spacing), warped(image, field, spacing), atol=2e-5
    )


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_a_matrix_and_its_field_move_points_as_the_product_does(rng, shape, spacing):
    image, matrix = rng.random(shape), random_matrix(rng, len(shape))
    points = positions_mm(shape, spacing)
    moved = points @ matrix[:-1, :-1].T + matrix[:-1, -1]

    field = matrix_field(matrix, shape, spacing)

    assert field.dtype == np.float32
    np.testing.assert_allclose(field, moved - points, atol=1e-4)
    np.testing.assert_allclose(
        apply_matrix(image, matrix, spacing), sampled(image, moved, spacing), atol=1e-4
    )


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_compose_applies_first_and_then_then(rng, shape, spacing):
    first, then = rng.normal(0, 2, (2, *shape, len(shape)))
    then_at_first = [warped(then[..., c], first, spacing) for c in range(len(shape))]

    np.testing.assert_allclose(
        compose(first, then, spacing), first + np.stack(then_at_first, -1), atol=2e-4
    )


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_inverse_undoes_the_field(shape, spacing):
    field = smooth_field(shape, spacing, rms_mm=3) + 1

    assert np.abs(compose(invert(field, spacing), field, spacing)).max() < 0.01


@pytest.mark.parametrize(("shape", "spacing"), GRIDS[:2])
def test_inverse_of_a_matrix_field_is_the_field_of_the_inverse_matrix(rng, shape, spacing):
    matrix = random_matrix(rng, len(shape))

    error = invert(matrix_field(matrix, shape, spacing), spacing) - matrix_field(
        np.linalg.inv(matrix), shape, spacing
    )

    assert np.abs(error[inside(shape, 0.5)]).max() < 0.01


@pytest.mark.parametrize("shape", [(90, 100), (64, 60, 70)])
def test_inverse_of_a_steep_field_matches_the_radial_answer(shape):
    # A ventricle of 16 mm maps to one of 2 mm, and the rim around it stretches 3.3 times.
    radii, mapped = [0, 16, 22, 200], [0, 2, 22, 200]
    offsets = positions_mm(shape, 1.0) - np.array(shape) / 2 + 0.25
    radius = np.linalg.norm(offsets, axis=-1, keepdims=True)
    field = offsets * (np.interp(radius, radii, mapped) / radius - 1)

    inverse = invert(field)

    error = inverse - offsets * (np.interp(radius, mapped, radii) / radius - 1)
    assert np.abs(error).max() < 0.6  # the grid rounds off the two kinks
    assert np.abs(compose(inverse, field)).max() < 0.05


def test_inverse_finds_a_preimage_across_a_fold():
    field = np.zeros((40, 50, 2))
    field[..., 0] = 5 * np.sin(np.arange(40) / 3)[:, None]
    assert jacobian_determinant(field).min() < -0.5

    assert np.abs(compose(invert(field), field)).max() < 0.02


@pytest.mark.parametrize(("shape", "spacing"), GRIDS[:3])
def test_a_linear_map_scales_volume_by_its_determinant(rng, shape, spacing):
    matrix = random_matrix(rng, len(shape))

    ratio = jacobian_determinant(matrix_field(matrix, shape, spacing), spacing)

    expected = np.full(shape, np.linalg.det(matrix), np.float32)
    np.testing.assert_allclose(ratio, expected, atol=1e-4, strict=True)


def test_jacobian_of_a_slice_held_as_a_volume_follows_the_analytic_one():
    shape, spacing = (30, 1, 40), (0.5, 1.0, 2.0)
    x, _, z = np.moveaxis(positions_mm(shape, spacing), -1, 0)
    field = np.stack([0.02 * x**2, x, 0.01 * x * z], -1)

    ratio = jacobian_determinant(field, spacing)

    np.testing.assert_allclose(ratio[1:-1], ((1 + 0.04 * x) * (1 + 0.01 * x))[1:-1], atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 9), (40, 7), (2, 3, 35), (33, 5, 7)])
def test_the_jacobian_takes_numpys_differences_up_to_the_edges(rng, shape):
    ndim = len(shape)
    field, spacing = rng.normal(size=(*shape, ndim)), (1.5, 0.8, 2.0)[:ndim]
    slopes = np.stack(np.gradient(field, *spacing, axis=range(ndim)), axis=-1)

    expected = np.linalg.det(slopes + np.eye(ndim))

    np.testing.assert_allclose(jacobian_determinant(field, spacing), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: warp(np.ones((4, 5)), np.ones((5, 4, 2))), "one grid"),
        (lambda: warp(np.ones((4, 5)), np.full((4, 5, 2), np.nan)), "field holds NaN"),
        (lambda: invert(np.ones((4, 5, 3))), "field must have shape"),
        (lambda: compose(np.ones((4, 5, 2)), np.ones((4, 6, 2))), "one grid"),
        (lambda: apply_matrix(np.ones((4, 5)), np.eye(4)), "3×3"),
        (lambda: apply_matrix([[1, 2], [3]], np.eye(3)), "rows of one length"),
        (lambda: matrix_field(np.eye(3), 5), "whole numbers"),
        (lambda: matrix_field(np.eye(3), (4.5, 5)), "whole numbers"),
        (lambda: matrix_field(np.eye(4), (-1, 4, 5)), "2D or 3D"),
    ],
)
def test_refuses_arrays_that_do_not_fit(call, message):
    with pytest.raises(MorphodxError, match=message):
        call()
