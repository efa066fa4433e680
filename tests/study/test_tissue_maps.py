"""Simulated tissue maps, saved as their makers save them."""

import json

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from morphodx import MorphodxError
from morphodx.atlas import MNI, template_on, whole_brain_grid
from morphodx.cohort.map_names import GREY, WHITE, parse_name
from morphodx.features.images import Kind
from morphodx.features.kinds import USUAL_ICV_ML
from morphodx.features.steps.grey import Grey
from morphodx.runtime.cache import Cache
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.workers import Workers
from morphodx.study.ledger import Ledger
from morphodx.study.survey import survey_scans

GRID = whole_brain_grid(3.0)
SIGMA_OF_8_MM = 8 / 2.355 / 3
OURS = "sub-{}_space-MNI152NLin2009aSym_label-GM_desc-modulated_map.nii"
CAPS = "sub-1_ses-M00_T1w_segm-{}_space-Ixi549Space_modulated-{}_probability.nii.gz"


@pytest.fixture(scope="module")
def tissues():
    t = template_on(GRID, MNI)
    fluid = np.clip(t.brain - t.grey - t.white, 0, 1)
    return {"grey": t.grey, "white": t.white, "fluid": fluid, "t1": t.t1}


@pytest.fixture
def save(tissues, tmp_path, rng):
    """Save a tissue with some grain, and x running right to left as SPM has it."""

    def save(name, tissue="grey", *, sigma=0.0, shift=0):
        data = tissues[tissue] * rng.uniform(0.6, 1.4, GRID.shape).astype(np.float32)
        data = np.roll(ndimage.gaussian_filter(data, sigma), shift, 1)
        data[data == 0] = np.nan
        image = nib.Nifti1Image(data, GRID.vox_to_mm).as_reoriented([[0, -1], [1, 1], [2, 1]])
        (tmp_path / name).parent.mkdir(exist_ok=True)
        image.to_filename(tmp_path / name)
        return str(tmp_path / name)

    return save


def survey(*scans):
    return survey_scans({scan: scan for scan in scans}, Workers(), Cache())


def read(scan):
    return np.nan_to_num(nib.as_closest_canonical(nib.load(scan)).get_fdata())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mwc1a.nii", ("SPM", GREY, "modulated", None)),
        ("swc2a.nii", ("SPM", WHITE, "not modulated", "s")),
        ("mwrc1OAS1_0001_MR1.nii.gz", ("SPM with DARTEL", GREY, "modulated", None)),
        ("s8mwp1ra.nii", ("CAT12", GREY, "modulated", "s8")),
        ("m0wp1a.nii", ("CAT12", GREY, "modulated for the warp alone", None)),
        (CAPS.format("graymatter", "on_fwhm-8mm"), ("Clinica", GREY, "modulated", "_fwhm-8")),
        (CAPS.format("whitematter", "off"), ("Clinica", WHITE, "not modulated", None)),
        (OURS.format(1), ("morphodx", GREY, "modulated", None)),
        ("ssub-1_space-MNI_label-GM_probseg.nii", ("a BIDS app", GREY, "not modulated", "s")),
    ],
)
def test_a_name_tells_how_a_map_was_made(name, expected):
    found = parse_name(f"folder/{name}")
    assert (found.producer, found.tissue, found.modulation, found.smoothing) == expected


@pytest.mark.parametrize("name", ["mwc1{}.nii", "person{}.nii"])
def test_maps_are_recognised_and_smoothed(save, name):
    files = [save(name.format(n)) for n in range(3)]
    scans = survey(*files)
    assert (scans.kind, scans.frame.space) == (Kind.MAP, MNI)
    prepared, data = scans.prepare(files[0]), read(files[0])
    assert prepared.verdict.qc == "pass"
    assert "head size not removed" in prepared.notes
    ledger = Ledger()
    ledger.add("someone", files[0], prepared)
    assert "Head size could not be removed" in ledger.cautions()[0]
    assert prepared.brain_fraction * USUAL_ICV_ML == pytest.approx(data.sum() * 0.027)
    expected = ndimage.gaussian_filter(data, SIGMA_OF_8_MM)
    np.testing.assert_allclose(Grey().smoothed(prepared.images), expected, atol=1e-4)
    with pytest.raises(Unavailable):
        _ = prepared.images.t1


@pytest.mark.parametrize(("name", "sigma"), [("smwc1{}.nii", 0.3), ("map{}.nii", SIGMA_OF_8_MM)])
def test_a_map_is_never_smoothed_twice(save, name, sigma):
    files = [save(name.format(n), sigma=sigma) for n in range(2)]
    images = survey(*files).prepare(files[0]).images
    np.testing.assert_allclose(Grey().smoothed(images), read(files[0]), atol=1e-6)


@pytest.mark.parametrize(
    ("usual", "odd", "tissue", "message"),
    [
        ("mwc1", "mwp1", "grey", "mixes producers.*CAT12"),
        ("mwc1", "wc1", "grey", "mixes modulations"),
        ("s6mwp1", "s8mwp1", "grey", "mixes smoothings"),
        ("a", "b", "t1", "mixes kinds of scan.*b.nii is a T1 image"),
        ("mwc1", "mwc2", "white", "mwc2.nii is a white-matter map"),
    ],
)
def test_a_mixed_cohort_is_refused(save, usual, odd, tissue, message):
    with pytest.raises(MorphodxError, match=message):
        survey(save(f"{usual}0.nii"), save(f"{usual}1.nii"), save(f"{odd}.nii", tissue))


def test_a_mix_that_only_content_shows_is_refused(save):
    with pytest.raises(MorphodxError, match="mixes smoothings"):
        survey(save("a.nii"), save("b.nii", sigma=1.5))
    with pytest.raises(MorphodxError, match="mixes kinds"):
        survey(save("a.nii", "t1"), save("b.nii", "t1"), save("c.nii"))


@pytest.mark.parametrize(("tissue", "word"), [("white", "white-matter"), ("fluid", "CSF")])
def test_other_tissues_are_refused_whatever_their_names(save, tissue, word):
    with pytest.raises(MorphodxError, match=f"is a {word} map"):
        survey(save("a.nii", tissue), save("b.nii", tissue))


def test_t1_images_stay_so_whatever_their_names(save):
    assert survey(save("wp2_a.nii", "t1"), save("wp2_b.nii", "t1")).kind is Kind.ALIGNED


@pytest.mark.parametrize("space", ["MNI152NLin2009aSym", "MNI152NLin2009cAsym_res-2"])
def test_warped_t1_images_are_refused_and_the_affine_ones_taken(save, space):
    name = "sub-{}_space-" + space + "_desc-{}_T1w.nii"
    with pytest.raises(MorphodxError, match="warped onto the template"):
        survey(*(save(name.format(n, "preproc"), "t1") for n in range(2)))
    assert survey(*(save(name.format(n, "affine"), "t1") for n in range(2))).kind is Kind.ALIGNED


def test_maps_in_native_space_are_refused(tissues, tmp_path):
    files = [tmp_path / f"c1person{n}.nii" for n in range(3)]
    for n, file in enumerate(files):
        nib.Nifti1Image(np.clip(2 * tissues["grey"][n:], 0, 1), GRID.vox_to_mm).to_filename(file)
    with pytest.raises(MorphodxError, match="is a tissue map, but"):
        survey(*map(str, files))


def test_a_misplaced_map_fails_quality_control(save):
    files = [save("mwc1a.nii"), save("mwc1b.nii"), save("mwc1c.nii"), save("mwc1d.nii", shift=5)]
    verdict = survey(*files).prepare(files[-1]).verdict
    assert verdict.qc == "fail"
    assert "template's grey matter" in verdict.reason


@pytest.mark.parametrize("maker", ["SPM", "CAT12", "morphodx"])
def test_head_size_is_removed_where_the_maker_gives_it(save, tmp_path, maker):
    files, icv_ml = [], 1400.0
    for n in range(2):
        if maker == "SPM":
            three = [
                save(f"mwc{t}p{n}.nii", x) for t, x in enumerate(["grey", "white", "fluid"], 1)
            ]
            files.append(three[0])
            icv_ml = sum(read(each).sum() for each in three) * GRID.voxel_ml
        elif maker == "CAT12":
            files.append(save(f"mri/mwp1p{n}.nii"))
            (tmp_path / "report").mkdir(exist_ok=True)
            text = "<S><subjectmeasures><vol_TIV>1400</vol_TIV></subjectmeasures></S>"
            (tmp_path / "report" / f"cat_p{n}.xml").write_text(text)
        else:
            files.append(save(OURS.format(n)))
            text = json.dumps({"Volumes": {"icv_ml": 1400}})
            (tmp_path / f"sub-{n}_desc-preproc_T1w.json").write_text(text)
    prepared = survey(*files).prepare(files[1])
    assert not prepared.keeps_head_size
    grey = prepared.images.grey.data
    np.testing.assert_allclose(grey, read(files[1]) * USUAL_ICV_ML / icv_ml, rtol=1e-4)


def test_a_damaged_report_fails_its_own_scan(save, tmp_path):
    files = [save("mwp1a.nii"), save("mwp1b.nii")]
    for name in "ab":
        (tmp_path / f"cat_{name}.xml").write_text("<S><subjectm")
    prepared = survey(*files).prepare(files[0])
    assert prepared.images is None
    assert "cat_a.xml" in prepared.verdict.reason


def test_a_map_on_a_mirrored_grid_is_named_and_placed_by_its_header(save):
    files = [save(f"mwc1{n}.nii") for n in range(3)]
    before = Grey().smoothed(survey(*files).prepare(files[1]).images)
    image = nib.load(files[1], mmap=False)
    nib.save(image.as_reoriented([[0, -1], [1, 1], [2, 1]]), files[1])
    scans = survey(*files)
    after = scans.prepare(files[1])
    assert [scans.prepare(file).verdict.qc for file in files] == ["pass", "warn", "pass"]
    assert "mirror image" in after.verdict.reason
    np.testing.assert_array_equal(Grey().smoothed(after.images), before)
