"""Verdicts and pictures of a simulated head, spoilt in one way at a time."""

from dataclasses import replace

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage
from simulated_heads import head_truth, simulate_head

from morphodx.image.files import read_volume
from morphodx.image.volume import Grid, Volume
from morphodx.preprocess import quality
from morphodx.preprocess.head import analyse_head
from morphodx.preprocess.picture import qc_picture
from morphodx.preprocess.priors import load_priors
from morphodx.preprocess.quality import Verdict, judge, why_no_brain
from morphodx.preprocess.sources import Scan

# The head's axes run back, up and left.


@pytest.fixture(scope="module")
def head():
    return simulate_head(atrophy=1.0, shrinkage=0.12)


@pytest.fixture(scope="module")
def anatomy(head):
    return analyse_head(head, load_priors())


@pytest.fixture(scope="module")
def inside():
    return head_truth().intracranial


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(quality, "true_axes", lambda *_: None)  # it is slow


def verdict_of(volume, anatomy=None):
    """Given an anatomy, judge as if the registration had been perfect."""
    with np.errstate(all="ignore"):
        anatomy = anatomy or analyse_head(volume, load_priors())
        return judge(Scan(volume), anatomy, load_priors())


def with_data(head, data):
    return Volume(data.astype(np.float32), head.grid)


def with_axes(head, matrix):
    return Volume(head.data, Grid(head.grid.shape, from_matvec(matrix) @ head.grid.vox_to_mm))


def assert_says(verdict, qc, cause):
    assert (verdict.qc, cause in verdict.reason) == (qc, True), verdict


def test_a_very_atrophied_head_passes_and_the_readers_warnings_are_kept(head, anatomy):
    clean = verdict_of(head, anatomy)
    warned = judge(Scan(head, ("left is unsure",)), anatomy, load_priors())

    assert (clean.qc, clean.reason) == ("pass", None)
    assert warned == Verdict("warn", "left is unsure", clean.template_fit)


def test_a_stripped_brain_only_warns(head, inside):
    assert_says(verdict_of(with_data(head, head.data * inside)), "warn", "no skull")


def test_another_contrast_fails(head, inside):
    white = np.percentile(head.data[inside], 90)
    flair = white * np.interp(head.data / white, [0.3, 0.75, 1], [0.15, 1.3, 1])
    assert_says(verdict_of(with_data(head, np.where(inside, flair, head.data))), "fail", "FLAIR")


def test_a_brain_cut_by_the_field_of_view_fails(head, inside):
    top = np.flatnonzero(inside.any(axis=(0, 2)))[-1]
    data = head.data[:, : top - 11]
    verdict = verdict_of(Volume(data, Grid(data.shape, head.grid.vox_to_mm)))
    assert_says(verdict, "fail", "outside the field of view")


@pytest.mark.parametrize(("scales", "cause"), [([1.3] * 3, "unusual"), ([1, 1, 1.5], "proportion")])
def test_a_wrong_voxel_size_fails(head, scales, cause):
    assert_says(verdict_of(with_axes(head, np.diag(scales))), "fail", cause)


def test_a_head_that_faces_backward_is_told_so(head):
    verdict = verdict_of(with_axes(head, np.diag([1, -1, 1])))
    assert_says(verdict, "fail", "up points to the top of the head, and forward to the back")


def test_swapped_axes_are_named(head):
    turned = with_axes(head, np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]))
    assert "up points to the front of the head, and forward to the bottom" in why_no_brain(
        turned, load_priors()
    )


def test_half_a_head_is_told_by_its_extent(head):
    half = with_data(head, head.data * (np.arange(head.grid.shape[2]) < 40))
    assert "holds only" in why_no_brain(half, load_priors())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data, rng: rng.random(data.shape), "holds noise"),
        (lambda data, rng: np.minimum(data, np.percentile(data, 85)), "mask or a tissue map"),
        (lambda data, rng: data + rng.normal(0, 0.15 * data.max(), data.shape), "noise or head"),
        (lambda data, rng: ndimage.gaussian_filter(data, 2.2), "blurred"),
        (lambda data, rng: data * (np.arange(data.shape[2]) % 30 > 1), "blank"),
    ],
)
def test_a_spoilt_image_fails_even_if_it_is_registered(head, anatomy, rng, no_search, spoil, cause):
    assert_says(verdict_of(with_data(head, spoil(head.data, rng)), anatomy), "fail", cause)


@pytest.mark.parametrize(("step_mm", "qc"), [(3, "warn"), (6, "fail")])
def test_thick_slices(head, anatomy, step_mm, qc):
    step = step_mm / head.grid.spacing_mm[2]
    shape = (*head.grid.shape[:2], int(head.grid.shape[2] / step))
    data = ndimage.affine_transform(head.data, np.diag([1, 1, step]), output_shape=shape, order=1)
    thick = Volume(data, Grid(shape, head.grid.vox_to_mm * [1, 1, step, 1]))
    assert_says(verdict_of(thick, replace(anatomy, grid=thick.grid)), qc, f"{step_mm} mm apart")


def test_overruling_keeps_the_finding_and_cannot_pass_a_scan_without_a_result():
    failed = Verdict("fail", "it is cut", 0.5)

    assert failed.overruled(None, has_result=True) == failed.overruled("fail", has_result=True)
    assert_says(failed.overruled("pass", has_result=True), "pass", "it is cut")
    assert_says(failed.overruled("pass", has_result=False), "fail", "no result")
    assert_says(Verdict("pass").overruled("fail", has_result=True), "fail", "overrides")


def test_the_picture_holds_nothing_from_well_outside_the_skull(head, anatomy, inside, rng):
    far = ndimage.distance_transform_edt(~inside, head.grid.spacing_mm) > 18
    scrambled = with_data(head, np.where(far, rng.permuted(head.data), head.data))
    good = Verdict("pass", None, 0.9)

    picture = qc_picture(head, anatomy, good)

    assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
    assert (picture[..., 0] != picture[..., 2]).any()
    np.testing.assert_array_equal(qc_picture(scrambled, anatomy, good), picture)


def test_a_registration_that_lands_on_the_face_gives_only_a_blur(head, anatomy, no_search):
    sagittal = from_matvec(np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]), (0, 70, -60))
    astray = replace(anatomy, template_mm_to_scan_mm=anatomy.template_mm_to_scan_mm @ sagittal)

    picture = qc_picture(head, astray, verdict_of(head, astray)).astype(int)

    assert picture.max() > 0
    assert max(np.abs(np.diff(picture, axis=axis)).max() for axis in (0, 1)) < 14


@pytest.mark.parametrize(
    "name",
    ["ixi/scans/IXI175*", "oasis1_raw/OAS1_0179_MR1/*mpr-1*"],
    ids=["huge ventricles", "old, noisy and defaced"],
)
def test_hard_real_heads_pass(data_dir, name):
    assert verdict_of(read_volume(next(data_dir.glob(name)))).qc == "pass"
