"""The numerical steps, on simulated heads whose truth is known, and on real ones."""

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy.ndimage import distance_transform_edt
from simulated_heads import head_truth, simulate_head

from morphodx.image.files import read_volume
from morphodx.image.volume import Grid, Volume
from morphodx.preprocess.bias import estimate_bias
from morphodx.preprocess.head import analyse_head
from morphodx.preprocess.priors import WORK_GRID, _distance, load_priors
from morphodx.runtime.errors import ScanError


def analyse(volume):
    return analyse_head(volume, load_priors())


def whole(anatomy):
    tissues = np.zeros((3, *anatomy.grid.shape), np.uint8)
    tissues[:, *anatomy.box] = anatomy.tissues
    return tissues


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.fixture(scope="module")
def head():
    return simulate_head()


@pytest.fixture(scope="module")
def anatomy(head):
    return analyse(head)


def test_the_pose_and_the_skull_are_found(anatomy):
    truth = head_truth()
    brain_mm = WORK_GRID.to_mm(np.argwhere(load_priors().from_brain_mm < 0))
    error_mm = apply_affine(anatomy.template_mm_to_scan_mm - truth.template_mm_to_scan_mm, brain_mm)
    assert np.linalg.norm(error_mm, axis=1).mean() < 2
    assert dice(whole(anatomy).any(axis=0), truth.intracranial) > 0.96
    assert set(np.unique(anatomy.tissues.sum(axis=0))) == {0, 255}
    assert anatomy.measures["has_skull"]


def test_the_skull_stays_while_the_brain_shrinks(anatomy):
    before, after = anatomy.volumes_ml, analyse(simulate_head(shrinkage=0.15)).volumes_ml
    brain = (after["gm_ml"] + after["wm_ml"]) / (before["gm_ml"] + before["wm_ml"])
    assert brain == pytest.approx(0.85, abs=0.03)
    assert after["icv_ml"] == pytest.approx(before["icv_ml"], rel=0.05)


def test_atrophy_is_measured_on_its_own_side(anatomy):
    after = analyse(simulate_head(atrophy=1.0)).volumes_ml
    ratio = {name: after[name] / ml for name, ml in anatomy.volumes_ml.items()}
    assert ratio["hippocampus_left_ml"] < 0.8
    assert ratio["hippocampus_right_ml"] == pytest.approx(1, abs=0.04)
    assert ratio["ventricles_ml"] > 1.4


@pytest.mark.parametrize("seed", range(3))
def test_pose_axis_order_and_gain_change_no_volume(head, anatomy, seed):
    rng = np.random.default_rng(seed)
    move = from_matvec(euler2mat(*rng.uniform(-0.3, 0.3, 3)), rng.uniform(-300, 300, 3))
    axes = rng.permutation(3)
    data = head.data.transpose(axes) * np.float32(10 ** rng.uniform(-6, 6))
    other = Volume(data, Grid(data.shape, move @ head.grid.vox_to_mm[:, [*axes, 3]]))

    found = analyse(other)

    assert found.volumes_ml == pytest.approx(anatomy.volumes_ml, rel=0.015)
    assert dice(whole(found)[0] > 127, whole(anatomy)[0].transpose(axes) > 127) > 0.97


def test_a_stripped_brain_keeps_its_tissues_and_is_known_as_such(head, anatomy):
    found = analyse(Volume(head.data * whole(anatomy).any(axis=0), head.grid))
    assert not found.measures["has_skull"]
    for name in ("gm_ml", "wm_ml"):
        assert found.volumes_ml[name] == pytest.approx(anatomy.volumes_ml[name], rel=0.03)


def test_a_known_gain_is_recovered():
    priors = load_priors()
    x, y, z = np.moveaxis(WORK_GRID.to_mm(np.moveaxis(np.indices(WORK_GRID.shape), 0, -1)), -1, 0)
    gain = 700 * np.exp(x / 400 - (y / 200) ** 2 + z / 600)
    tissue = np.where(priors.white > priors.grey, 1, 0.65) * (priors.grey + priors.white > 0.5)

    found = estimate_bias((gain * tissue).astype(np.float32), priors.grey, priors.white)

    assert np.abs(found / gain - 1)[tissue > 0].mean() < 0.01


def test_distances_equal_scipys_within_their_reach(rng):
    mask = rng.random((21, 34, 27)) < 0.0005
    expected = np.minimum(distance_transform_edt(~mask), 10)
    np.testing.assert_allclose(_distance(mask), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "cause"),
    [((60, 70, 50), 3, "blank"), ((90, 9, 90), 2, "slab"), ((60, 70, 50), 30, "voxel size")],
)
def test_what_cannot_be_a_head_is_refused(shape, spacing_mm, cause):
    grid = Grid(shape, np.diag([spacing_mm] * 3 + [1.0]))
    with pytest.raises(ScanError, match=cause):
        analyse(Volume(np.zeros(shape, np.float32), grid))


def test_a_real_older_head_agrees_with_its_reference_labels(data_dir):
    (scan,) = data_dir.glob("ixi/scans/IXI072*")
    (labels,) = (read_volume(path).data for path in data_dir.glob("ixi/labels/IXI072*"))

    tissues = whole(analyse(read_volume(scan)))

    assert dice(tissues.any(axis=0), labels > 0) > 0.96
    assert dice(tissues[1] > 127, np.isin(labels, [40, 41, 61, 62, *range(81, 96)])) > 0.85
