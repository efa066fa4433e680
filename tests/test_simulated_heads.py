import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage
from simulated_heads import HEAD_GRID, head_truth, simulate_head

from morphodx.atlas import MNI, template_on, whole_brain_grid
from morphodx.image.files import read_volume
from morphodx.image.resample import resample
from morphodx.image.volume import Grid

AXIAL = Grid((66, 80, 58), from_matvec(np.diag([-3.0, 3.0, 4.0]), [300, -20, 40]))


@pytest.mark.parametrize(("grid", "seed"), [(HEAD_GRID, 0), (AXIAL, 1)])
def test_the_true_matrix_leads_to_a_brain_of_ordinary_size(grid, seed):
    truth = head_truth(grid, seed=seed)
    template = template_on(whole_brain_grid(4.0), MNI)

    aligned = resample(
        simulate_head(grid, seed=seed),
        template.grid,
        grid_mm_to_source_mm=truth.template_mm_to_scan_mm,
    )

    assert np.corrcoef(aligned.data[template.brain], template.t1[template.brain])[0, 1] > 0.8
    assert 1250 < truth.intracranial.sum() * grid.voxel_ml < 1600


def test_dark_bone_and_bright_scalp_surround_the_cavity():
    head, cavity = simulate_head().data, head_truth().intracranial
    outside_mm = ndimage.distance_transform_edt(~cavity, HEAD_GRID.spacing_mm)
    white = np.percentile(head[cavity], 90)

    assert np.median(head[(outside_mm > 0) & (outside_mm < 2.5)]) < 0.27 * white
    assert np.median(head[(outside_mm > 10) & (outside_mm < 13)]) > white


def test_a_brain_shrinks_inside_an_unchanged_skull():
    full, shrunk = (simulate_head(shrinkage=share).data for share in (0, 0.15))
    cavity = head_truth().intracranial
    outside = ~ndimage.binary_dilation(cavity, iterations=3)
    cut = 0.45 * np.percentile(full[cavity], 90)

    np.testing.assert_array_equal(shrunk[outside], full[outside])
    assert (shrunk[cavity] > cut).sum() / (full[cavity] > cut).sum() == pytest.approx(
        0.85, abs=0.02
    )


def test_atrophy_is_on_the_left():
    control, patient = (simulate_head(atrophy=atrophy).data for atrophy in (0, 1))
    changed_mm = HEAD_GRID.to_mm(np.argwhere(np.abs(patient - control) > 0.1 * control.max()))
    to_template = np.linalg.inv(head_truth().template_mm_to_scan_mm)

    assert len(changed_mm) > 1000
    assert (changed_mm @ to_template[0, :3] + to_template[0, 3]).max() < 2


def test_a_seed_repeats(raw_head):
    saved = read_volume(raw_head)

    assert saved.grid.matches(HEAD_GRID)
    np.testing.assert_array_equal(saved.data, np.rint(simulate_head().data))
    assert not np.allclose(head_truth(seed=1).intracranial, head_truth().intracranial)
