"""What a model accepts and refuses, on simulated scans."""

import json

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

from morphodx import MorphodxError
from morphodx.atlas import MNI, T88, template_on, whole_brain_grid
from morphodx.cohort.simulate import simulate_scan
from morphodx.features.head import HEAD_GRID
from morphodx.features.images import Kind
from morphodx.image.volume import Grid
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import Workers
from morphodx.study.inputs import Input, input_of, scans_like
from morphodx.study.new_scans import NewScans
from morphodx.study.survey import survey_scans

WHOLE = whole_brain_grid(3.0)
SLAB = np.s_[2:-3, 33:38, 1:-4]


@pytest.fixture(scope="module")
def brain():
    return nib.Nifti1Image(simulate_scan(WHOLE, seed=5).data, WHOLE.vox_to_mm)


@pytest.fixture(scope="module")
def slab_input(brain):
    slab = brain.slicer[SLAB]
    return Input(Kind.ALIGNED, Grid(slab.shape, slab.affine), MNI)


@pytest.fixture(scope="module")
def raw_scans():
    return Input(Kind.RAW, HEAD_GRID, MNI).new_scans(Cache())


@pytest.fixture
def save(tmp_path):
    def save(image, name="scan.nii"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        image.to_filename(tmp_path / name)
        return str(tmp_path / name)

    return save


@pytest.fixture
def save_map(save, rng):
    template = template_on(WHOLE, MNI)

    def save_map(name, tissue="grey", sigma=0.0):
        data = getattr(template, tissue) * rng.uniform(0.6, 1.4, WHOLE.shape).astype(np.float32)
        return save(nib.Nifti1Image(ndimage.gaussian_filter(data, sigma), WHOLE.vox_to_mm), name)

    return save_map


def prepare(input, scan):
    return input.new_scans(Cache()).prepare(scan)


def refusal(prepared):
    assert prepared.is_foreign
    assert prepared.images is None
    assert prepared.verdict.qc == "fail"
    assert "The model needs" in prepared.verdict.reason
    return prepared.verdict.reason


def trained_on(*scans):
    surveyed = survey_scans({scan: scan for scan in scans}, Workers(), Cache())
    return surveyed, Input.from_summary(json.loads(json.dumps(input_of(surveyed).summary())))


def test_a_larger_view_or_another_axis_order_gives_the_same_voxels(brain, slab_input, save):
    slab, turn = brain.slicer[SLAB], [[2, -1], [0, 1], [1, -1]]
    padded = np.zeros(brain.shape, np.float32)
    padded[SLAB] = slab.get_fdata()
    whole = [brain, brain.as_reoriented(turn), nib.Nifti1Image(padded, brain.affine)]
    expected = prepare(slab_input, save(slab))

    for image in [slab.as_reoriented(turn), *whole]:
        prepared = prepare(slab_input, save(image))
        assert prepared.verdict == expected.verdict
        np.testing.assert_array_equal(prepared.images.as_read, slab.get_fdata())
        assert prepared.fingerprint @ expected.fingerprint == pytest.approx(1)


def test_finer_voxels_are_interpolated_with_a_warning(slab_input, save):
    fine = whole_brain_grid(2.0)
    prepared = prepare(slab_input, save(nib.Nifti1Image(simulate_scan(fine).data, fine.vox_to_mm)))

    assert prepared.verdict.qc == "warn"
    assert "interpolated" in prepared.verdict.reason


def test_a_slab_model_refuses_other_input(brain, slab_input, save, save_map, raw_head):
    def why(image):
        return refusal(prepare(slab_input, image if isinstance(image, str) else save(image)))

    moved = brain.affine + np.outer([1, 0, 1, 0], [0, 0, 0, 12])
    other_space = nib.Nifti1Image(simulate_scan(WHOLE, T88).data, WHOLE.vox_to_mm)

    assert "field of view lacks" in why(brain.slicer[:, 33:37])
    assert "y -27 to -15" in why(brain.slicer[:, 40:45])
    assert "too large" in why(brain.slicer[::2, ::2, ::2])
    assert "does not lie in MNI space" in why(nib.Nifti1Image(brain.dataobj, moved))
    assert "lies in T88 space" in why(other_space)
    assert "grey-matter map" in why(save_map("renamed.nii"))
    assert "T1 images aligned to MNI space" in why(str(raw_head))


def test_a_raw_model_takes_only_raw_heads(brain, raw_scans, save, save_map, raw_head):
    warped = save(brain, "sub-1_space-MNI152NLin2009aSym_desc-preproc_T1w.nii")

    assert raw_scans.prepare(str(raw_head)).verdict.qc == "pass"
    assert "too small" in refusal(raw_scans.prepare(save(brain.slicer[SLAB])))
    assert "aligned to a standard space" in refusal(raw_scans.prepare(save(brain)))
    assert "map" in refusal(raw_scans.prepare(save_map("mwc1a.nii")))
    assert "map" in refusal(raw_scans.prepare(save_map("renamed.nii")))
    assert "warped" in refusal(raw_scans.prepare(warped))


def test_a_map_model_takes_only_maps_made_alike(brain, save, save_map):
    first = save_map("mwc1a.nii")
    surveyed, input = trained_on(first, save_map("mwc1b.nii"))
    expected = surveyed.prepare(first).images.grey.data
    # The training maps were not divided by head size, so this one must not be either.
    save_map("mwc2a.nii", "white"), save_map("mwc3a.nii", "white")

    np.testing.assert_array_equal(prepare(input, first).images.grey.data, expected)
    for scan, cause in {
        save_map("mwp1c.nii"): "made by CAT12",
        save_map("wc1c.nii"): "it is not modulated",
        save_map("smwc1c.nii", sigma=1.2): "it is smoothed",
        save_map("mwc1d.nii", sigma=2): "it is smoothed",
        save_map("mwc2e.nii", "white"): "white-matter map",
        save_map("renamed.nii"): "unknown maker",
        save(brain): "no tissue map",
    }.items():
        assert cause in (reason := refusal(prepare(input, scan)))
        assert "made by SPM, modulated, not smoothed" in reason


def test_a_model_of_divided_maps_needs_the_head_size(save_map):
    scans = [save_map(f"mwc{n}{who}.nii") for who in "ab" for n in (1, 2, 3)][::3]

    reason = refusal(prepare(trained_on(*scans)[1], save_map("mwc1c.nii")))

    assert "no intracranial volume" in reason


def test_only_a_cohort_with_no_scan_of_the_kind_is_an_error(brain, slab_input, save, tmp_path):
    good, thin = save(brain.slicer[SLAB], "good.nii"), save(brain.slicer[:, :9], "thin.nii")
    absent = str(tmp_path / "absent.nii")

    scans = scans_like(slab_input, {s: s for s in (thin, absent, good)}, Cache())

    assert [scans.prepare(s).verdict.qc for s in (thin, absent, good)] == ["fail", "fail", "pass"]
    with pytest.raises(MorphodxError, match=r"cannot score row 2: its field of view.*needs T1"):
        scans_like(slab_input, {absent: "row 1", thin: "row 2"}, Cache())


@pytest.mark.parametrize("empty", [np.s_[:, -1], np.s_[:22], np.s_[..., 40:]])
def test_empty_slices_fail_unless_the_whole_cohort_lacked_them(brain, slab_input, save, empty):
    slab = brain.slicer[SLAB]
    data = slab.get_fdata().copy()
    data[empty] = 0
    scan = save(nib.Nifti1Image(data, slab.affine))

    assert prepare(slab_input, scan).verdict.qc == "fail"
    alike = input_of(survey_scans({scan: scan}, Workers(1), Cache()))
    assert prepare(Input.from_summary(alike.summary()), scan).verdict.qc == "pass"


def test_the_first_scan_is_prepared_with_one_blas_thread_like_the_rest(
    brain, slab_input, save, tmp_path, monkeypatch
):
    threads, of_source = set(), NewScans.of_source

    def watched(*arguments):
        threads.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
        return of_source(*arguments)

    monkeypatch.setattr(NewScans, "of_source", watched)
    scan = save(brain.slicer[SLAB])
    with threadpool_limits(2):
        scans_like(slab_input, {scan: scan}, Cache(tmp_path / "cache"))
    assert threads == {1}
