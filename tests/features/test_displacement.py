import numpy as np
import pytest
from nibabel.affines import from_matvec

from morphodx import MorphodxError
from morphodx.atlas import MNI, whole_brain_grid
from morphodx.cohort.simulate import simulate_scan
from morphodx.features.displacement import to_polar
from morphodx.features.frame import make_frame, to_common_scale
from morphodx.features.pair import Registration
from morphodx.features.slices import candidate_slices
from morphodx.image.volume import Grid


@pytest.fixture(scope="module")
def frame():
    return make_frame(whole_brain_grid(2.0), MNI)


def slab(shape, first_mm):
    return make_frame(Grid(shape, from_matvec(np.eye(3), first_mm)), MNI)


@pytest.mark.parametrize("plane", ["sagittal", "coronal", "axial"])
def test_a_whole_brain_has_candidates_every_ten_millimetres(frame, plane):
    slices = candidate_slices(frame, plane)
    assert slices.plane == plane
    assert 0 in slices.positions_mm
    assert set(np.diff(slices.positions_mm)) == {10}


def test_a_thin_slab_gives_every_slice_in_its_own_plane():
    slices = candidate_slices(slab((150, 180, 6), (-75, -105, -3)))
    assert (slices.plane, list(slices.positions_mm)) == ("axial", [-3, -2, -1, 0, 1, 2])


def test_a_single_slice_cannot_be_cut_across():
    with pytest.raises(MorphodxError, match="too thin for axial"):
        candidate_slices(slab((150, 1, 140), (-75, -20, -60)), "axial")


def test_values_go_back_to_the_voxels_they_came_from(frame):
    slices, t1 = candidate_slices(frame), frame.template.t1
    volume = slices.to_volume(slices.take(t1)[slices.brain])
    assert np.isfinite(volume).sum() == slices.brain.sum()
    np.testing.assert_array_equal(volume[np.isfinite(volume)], t1[np.isfinite(volume)])


def test_the_common_scale_forgets_gain_offset_and_scalp(frame):
    t1 = simulate_scan(frame.grid).data
    other = np.where(frame.reach, 0.01 * t1 - 3, 50).astype(np.float32)
    np.testing.assert_allclose(to_common_scale(other, frame), to_common_scale(t1, frame), atol=2e-3)


def test_polar_components_are_length_and_radians():
    polar = to_polar(np.array([[3, 0, -2], [4, -1, 0]], np.float32))
    np.testing.assert_allclose(polar, [[5, 1, 2], [np.arctan(4 / 3), -np.pi / 2, np.pi]], rtol=1e-6)


def test_a_reference_that_is_stretched_has_that_size_ratio_on_the_moving_anatomy():
    spacing_mm, blank = np.array([1.0, 2.0]), np.zeros((61, 31), np.float32)
    from_centre_mm = (np.moveaxis(np.indices(blank.shape), 0, -1) - (30, 15)) * spacing_mm
    field_mm = (from_centre_mm / (1.25, 1) - from_centre_mm).astype(np.float32)
    shifted = from_matvec(np.eye(2), (4.0, 0))

    pair = Registration(blank, blank, spacing_mm, shifted, blank, field_mm)
    length_mm, size_ratio, _ = pair.on_moving_anatomy()

    np.testing.assert_allclose(size_ratio[20:45], 1.25, atol=1e-2)
    np.testing.assert_allclose(length_mm[[34, 42], 9], [0, 2], atol=1e-2)
