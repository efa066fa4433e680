"""OASIS-1, OASIS-2 and nilearn's maps. Listing opens no image, so the files hold one byte."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from morphodx.cohort import load_cohort
from morphodx.cohort.sources import find_in_layout
from morphodx.runtime.errors import MorphodxError

TABLE_1 = """\
ID,M/F,Hand,Age,Educ,SES,MMSE,CDR,eTIV,nWBV,ASF,Delay
OAS1_0001_MR1,F,R,74,2,3,29,0,1344,0.743,1.306,N/A
OAS1_0002_MR1,M,R,80,4,,22,1,1500,0.69,1.17,N/A
OAS1_0003_MR1,F,R,73,4,3,27,0.5,1454,0.708,1.207,N/A
OAS1_0004_MR1,M,R,28,,,,,1588,0.803,1.105,N/A
OAS1_0005_MR1,M,R,66,5,1,30,0,1600,0.78,1.1,N/A
OAS1_0005_MR2,M,R,66,5,1,30,0,1610,0.77,1.1,20
"""
IDS_1 = [line.split(",")[0] for line in TABLE_1.splitlines()[1:]]
LABELS_1 = {"OAS1_0001": "NC", "OAS1_0002": "AD", "OAS1_0003": "AD", "OAS1_0005": "NC"}
TABLE_2 = """\
Subject ID,MRI ID,Group,Visit,MR Delay,M/F,Hand,Age,EDUC,SES,MMSE,CDR,eTIV,nWBV,ASF
OAS2_0001,OAS2_0001_MR1,Converted,1,0,M,R,87,14,2,29,0,1987,0.696,0.883
OAS2_0001,OAS2_0001_MR3,Converted,3,900,M,R,89,14,2,26,0.5,2004,0.681,0.876
OAS2_0002,OAS2_0002_MR1,Demented,1,0,F,R,75,12,,23,1,1678,0.736,1.046
OAS2_0003,OAS2_0003_MR1,Nondemented,1,0,F,R,70,16,1,30,0,1400,0.76,1.25
"""


def touch(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text("x")


def pairs(folder, *stems):
    touch(folder, *(f"{stem}.{half}" for stem in stems for half in ("hdr", "img")))


def add_visit_1(disc, visit, averaged=4):
    top, stem = disc / visit, f"{visit}_mpr_n{averaged}_anon"
    pairs(top / "RAW", *(f"{visit}_mpr-{repeat}_anon" for repeat in (1, 2, 3)))
    touch(top / "RAW", f"{visit}_mpr-1_anon_sag_66.gif")
    pairs(top / "PROCESSED/MPRAGE/SUBJ_111", f"{stem}_sbj_111")
    pairs(top / "PROCESSED/MPRAGE/T88_111", f"{stem}_111_t88_gfc", f"{stem}_111_t88_masked_gfc")
    pairs(top / "FSL_SEG", f"{stem}_111_t88_masked_gfc_fseg")


def add_visit_2(part, visit):
    pairs(part / visit / "RAW", "mpr-1.nifti", "mpr-2.nifti", "mpr-3.nifti")


def remove(root, pattern):
    for file in list(root.rglob(pattern)):
        file.unlink()


def labels(cohort):
    return dict(zip(cohort.scans["participant_id"], cohort.scans["label"], strict=True))


def reasons(cohort, person):
    return " | ".join(each.reason for each in cohort.excluded if each.participant_id == person)


@pytest.fixture
def discs(tmp_path):
    for index, visit in enumerate(IDS_1):
        disc = ("disc1", "oasis_cross-sectional_disc2/disc2")[index % 2]
        add_visit_1(tmp_path / disc, visit, averaged=(3, 4, 6)[index % 3])
    (tmp_path / "oasis_cross-sectional.csv").write_text(TABLE_1)
    (tmp_path / "oasis_cross-sectional-reliability.csv").write_text("ID,Delay\nOAS1_0005_MR2,20\n")
    return tmp_path


@pytest.fixture
def parts(tmp_path):
    for visit in ("OAS2_0001_MR1", "OAS2_0001_MR3", "OAS2_0002_MR1"):
        add_visit_2(tmp_path / "OAS2_RAW_PART1", visit)
    add_visit_2(tmp_path / "OAS2_RAW_PART2", "OAS2_0003_MR1")
    (tmp_path / "oasis_longitudinal.csv").write_text(TABLE_2)
    return tmp_path


def test_discs_give_each_rated_person_once_as_a_t88_brain(discs):
    cohort = load_cohort(discs)

    assert (cohort.layout, labels(cohort), cohort.classes) == ("OASIS-1", LABELS_1, ("NC", "AD"))
    assert cohort.scans["scan"].str.fullmatch(r".*_MR1_mpr_n[346].*t88_masked_gfc\.hdr").all()
    assert reasons(cohort, "OAS1_0004") == "CDR is unknown"
    assert "later visit" in reasons(cohort, "OAS1_0005")


def test_a_rescan_is_the_same_person_with_its_own_row(discs):
    scans = load_cohort(discs, visits="all").scans.query("participant_id == 'OAS1_0005'")

    assert dict(zip(scans["visit"], scans["etiv"], strict=True)) == {"MR1": 1600, "MR2": 1610}


def test_the_newer_workbook_is_found_by_name(discs):
    table = discs / "oasis_cross-sectional.csv"
    pd.read_csv(table).to_excel(discs / "oasis_cross-sectional-5708aa0a98d82080.xlsx", index=False)
    table.unlink()

    assert labels(load_cohort(discs)) == LABELS_1


def test_the_cdr_is_the_label_under_its_other_names(discs):
    (discs / "oasis_cross-sectional.csv").write_text(TABLE_1.replace("CDR", "CDRTOT"))

    assert labels(load_cohort(discs)) == LABELS_1


def test_text_files_stand_in_for_the_table(discs):
    from_table = load_cohort(discs).scans.drop(columns="row")
    for row in (
        pd.read_csv(discs / "oasis_cross-sectional.csv", dtype=str).fillna("").to_dict("records")
    ):
        row["M/F"] = {"F": "Female", "M": "Male"}[row["M/F"]]
        lines = [f"SESSION ID:   {row['ID']}", *(f"{k.upper()}:   {v}" for k, v in row.items())]
        lines += ["", "SCAN NUMBER:  mpr-1", "TYPE: MPRAGE", "TR (ms): 9.7"]
        (next(discs.rglob(row["ID"])) / f"{row['ID']}.txt").write_text("\r\n".join(lines))
    remove(discs, "*.csv")

    pd.testing.assert_frame_equal(load_cohort(discs).scans.drop(columns="row"), from_table)


def test_a_visit_that_lacks_the_cohorts_image_is_named_and_not_replaced(discs):
    for number in range(10, 20):
        add_visit_1(discs / "disc3", f"OAS1_00{number}_MR1")
    remove(discs, "OAS1_0003*masked_gfc.img")

    cohort = load_cohort(discs)

    assert cohort.scans["scan"].str.endswith("masked_gfc.hdr").all()
    assert reasons(cohort, "OAS1_0003").startswith("the visit lacks the image")
    assert "no scan was found" not in reasons(cohort, "OAS1_0003")
    assert reasons(cohort, "OAS1_0010") == "it has no row in oasis_cross-sectional.csv"


@pytest.mark.parametrize(
    ("removed", "ending"),
    [
        (["OAS1_000[12]*masked*"], "RAW"),
        (["*masked*", "*mpr-[23]*"], "mpr-1_anon.hdr"),
        (["*masked*", "*mpr-*"], "sbj_111.hdr"),
        (["*masked*", "*mpr-*", "*sbj*"], "t88_gfc.hdr"),
    ],
)
def test_a_partial_download_is_still_of_one_kind(discs, removed, ending):
    for pattern in removed:
        remove(discs, pattern)

    cohort = load_cohort(discs)

    assert labels(cohort) == LABELS_1
    assert cohort.scans["scan"].str.endswith(ending).all()


def test_preprocessing_takes_heads_at_their_true_size(discs):
    scans = find_in_layout(discs, raw=True).rows["scan"]
    assert [Path(scan).parts[-2:] for scan in scans] == [(v, "RAW") for v in IDS_1]

    remove(discs, "*mpr-*")
    remove(discs, "*sbj*")
    with pytest.raises(MorphodxError, match="true size"):
        find_in_layout(discs, raw=True)


def test_someone_elses_image_among_the_discs_is_named(discs):
    touch(discs / "extra", "pilot.nii")

    assert reasons(load_cohort(discs), "extra/pilot.nii") == "its path holds no OASIS ID"


def test_discs_kept_as_the_source_of_a_bids_data_set_are_not_read(tmp_path):
    add_visit_1(tmp_path / "sourcedata/disc1", "OAS1_0001_MR1")
    touch(tmp_path / "sub-0001/anat", "sub-0001_T1w.nii.gz")

    scans = find_in_layout(tmp_path).rows["scan"]
    assert [Path(scan).name for scan in scans] == ["sub-0001_T1w.nii.gz"]


def test_a_disc_that_is_there_twice_is_refused(discs):
    shutil.copytree(discs / "disc1", discs / "disc1 copy")

    with pytest.raises(MorphodxError, match="fit OAS1_0001 equally"):
        load_cohort(discs)


def test_the_users_own_table_replaces_oasiss(discs, tmp_path_factory):
    table = tmp_path_factory.mktemp("own") / "mine.csv"
    table.write_text("participant_id,diagnosis\nOAS1_0001,ill\nOAS1_0004,control\nOAS1_0099,ill\n")

    cohort = load_cohort(discs, participants=table)

    assert labels(cohort) == {"OAS1_0001": "ill", "OAS1_0004": "control"}
    assert "no scan was found" in reasons(cohort, "OAS1_0099")


def test_each_oasis2_scan_has_its_own_cdr_and_never_its_group(parts):
    scans = load_cohort(parts, visits="all").scans

    assert [(Path(scan).parts[-2:], label) for scan, label in scans[["scan", "label"]].values] == [
        (("OAS2_0001_MR1", "RAW"), "NC"),
        (("OAS2_0001_MR3", "RAW"), "AD"),
        (("OAS2_0002_MR1", "RAW"), "AD"),
        (("OAS2_0003_MR1", "RAW"), "NC"),
    ]
    assert labels(load_cohort(parts)) == {"OAS2_0001": "NC", "OAS2_0002": "AD", "OAS2_0003": "NC"}


def test_another_visits_row_never_stands_in(parts):
    add_visit_2(parts / "OAS2_RAW_PART1", "OAS2_0002_MR2")

    cohort = load_cohort(parts, visits="all")

    assert reasons(cohort, "OAS2_0002") == "it has no row in oasis_longitudinal.csv"


def test_a_stray_image_or_half_a_pair_does_not_lose_the_visit(parts):
    raw = parts / "OAS2_RAW_PART1/OAS2_0002_MR1/RAW"
    pairs(raw, "3906-3.nifti")
    (raw / "mpr-1.nifti.hdr").unlink()

    assert str(raw / "mpr-2.nifti.hdr") in list(load_cohort(parts).scans["scan"])


@pytest.mark.parametrize("below", ["", "RAW"])
def test_one_visits_folder_needs_no_table(parts, below):
    visit = parts / "OAS2_RAW_PART2/OAS2_0003_MR1"

    scans = find_in_layout(visit / below).rows

    assert scans[["participant_id", "scan"]].values.tolist() == [["OAS2_0003", str(visit / "RAW")]]


def test_oasis_1_and_2_together_are_refused(discs, parts):
    with pytest.raises(MorphodxError, match="OASIS-1 and OASIS-2"):
        load_cohort(discs)


@pytest.mark.parametrize(("prefixes", "chosen"), [(["mwrc", "mwc"], "mwrc1"), (["mwc"], "mwc1")])
def test_nilearns_cache_gives_one_kind_of_grey_map(tmp_path, prefixes, chosen):
    for visit in IDS_1[1:5]:
        names = (f"{p}{t}{visit}_mpr_anon_fslswapdim_bet.nii.gz" for p in prefixes for t in "12")
        touch(tmp_path / "oasis1" / visit, *names)
    (tmp_path / "oasis1/oasis_cross-sectional.csv").write_text(TABLE_1)

    cohort = load_cohort(tmp_path)

    assert labels(cohort) == {"OAS1_0002": "AD", "OAS1_0003": "AD", "OAS1_0005": "NC"}
    assert all(Path(scan).name.startswith(chosen) for scan in cohort.scans["scan"])
    assert "no scan was found" in reasons(cohort, "OAS1_0001")


@pytest.mark.parametrize(("prefix", "outlier"), [("mwrc", "OAS1_0027"), ("mwc", "OAS1_0390")])
def test_the_maps_that_nilearn_withholds_are_left_out(tmp_path, prefix, outlier):
    cdr = {"OAS1_0001": 0, "OAS1_0002": 1, "OAS1_0027": 0, "OAS1_0390": 1}
    for who in cdr:
        touch(tmp_path / f"{who}_MR1", f"{prefix}1{who}_MR1_mpr_anon_fslswapdim_bet.nii.gz")
    rows = "".join(f"{who}_MR1,{rating}\n" for who, rating in cdr.items())
    (tmp_path / "oasis_cross-sectional.csv").write_text("ID,CDR\n" + rows)

    cohort = load_cohort(tmp_path)

    assert set(labels(cohort)) == set(cdr) - {outlier}
    assert "outlier" in reasons(cohort, outlier)
    assert "no scan was found" not in reasons(cohort, outlier)


@pytest.fixture(scope="module")
def real_discs(tmp_path_factory, data_dir):
    root = tmp_path_factory.mktemp("discs")
    table = shutil.copy(data_dir / "oasis1_slabs/oasis_cross-sectional.csv", root)
    for index, visit in enumerate(pd.read_csv(table)["ID"]):
        folder = root / f"disc{1 + index // 38}" / visit / "PROCESSED/MPRAGE/T88_111"
        pairs(folder, f"{visit}_mpr_n{(3, 4, 6)[index % 3]}_anon_111_t88_masked_gfc")
    return root


@pytest.mark.parametrize("workbook", [None, "tables/oasis_cross-sectional.xls"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mild_ad", {"where": "age >= 60", "classes": "NC=0 AD=1"}),
        ("any_dementia", {"where": "age >= 62"}),
        ("three_stages", {"where": "age >= 60", "classes": "NC=0 MCI=0.5 AD=1,2"}),
    ],
)
def test_the_real_table_gives_the_published_cohorts(real_discs, data_dir, name, options, workbook):
    cohort = load_cohort(real_discs, participants=workbook and data_dir / workbook, **options)

    expected = load_cohort(data_dir / f"oasis1_slabs/{name}.tsv").scans.drop(
        columns=["scan", "row"]
    )
    rounding = 1e-3 if workbook else 0  # it gives volumes to more places
    pd.testing.assert_frame_equal(cohort.scans[expected.columns], expected, rtol=rounding)
    assert len(cohort.scans) + len(cohort.excluded) == 436


def test_the_real_oasis2_table_gives_150_people_and_373_visits(tmp_path, data_dir):
    table = pd.read_csv(shutil.copy(data_dir / "tables/oasis_longitudinal.csv", tmp_path))
    for visit in table["MRI ID"]:
        add_visit_2(tmp_path / f"OAS2_RAW_PART{1 + (visit >= 'OAS2_0100')}", visit)

    scans = load_cohort(tmp_path, visits="all").scans

    assert (scans["participant_id"].nunique(), len(scans)) == (150, 373)
    assert [Path(scan).parent.name for scan in scans["scan"]] == list(table["MRI ID"])
    assert list(scans["label"] == "AD") == list(table["CDR"] > 0)
    assert list(load_cohort(tmp_path).scans["visit"]) == ["1"] * 150
