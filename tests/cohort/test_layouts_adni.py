import pytest

from morphodx.cohort import load_cohort
from morphodx.runtime.errors import MorphodxError

N3 = "MPR__GradWarp__B1_Correction__N3"
A, B, C, D = "002_S_0295", "011_S_4105", "116_S_6119", "941_S_10001"
HEADER = "Image Data ID,Subject,Group,Sex,Age,Visit,Modality,Description,Type,Acq Date,Format"
COLLECTION = [
    f"I13,{A},LMCI,M,85,sc,MRI,MPR,Processed,4/18/2006,NiFTI",
    f"I21,{A},LMCI,M,87,m24,MRI,MPR,Original,5/2/2008,DCM",
    f"31,{B},SMC,F,71,2,MRI,MPRAGE,Original,3/4/2012,DCM",
    f"I41,{C},Patient,F,67,1,MRI,MPRAGE,Original,1/29/2018,DCM",
    f"I51,{D},AD,M,77,1,MRI,MPRAGE,Original,1/5/2024,DCM",
    "I61,003_S_0001,CN,M,70,1,MRI,MPRAGE,Original,1/5/2007,DCM",
]
ADNIMERGE = f"""RID,PTID,SITE,VISCODE,EXAMDATE,DX_bl,DX,AGE,Years_bl,PTGENDER,MMSE
295,{A},7,bl,2006-05-09,LMCI,MCI,84.8,0,Male,28
295,{A},7,m18,2008-05-01,LMCI,,84.8,1.98,Male,
295,{A},7,m24,2008-06-01,LMCI,Dementia,84.8,2.06,Male,-1
4105,{B},8,bl,2012-03-10,SMC,CN,70.8,0,Female,29
6119,{C},9,bl,2020-01-29,CN,CN,69,0,Female,30
"""
DXSUM = """Phase,RID,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS
ADNI1,295,bl,2006-05-09,2,-4,
ADNI2,295,m24,2008-06-01,-4,5,
ADNI2,4105,bl,2012-03-10,,7,
ADNI3,6119,sc,2018-01-20,,,1
ADNI4,10001,sc,2024-01-01,,,3.0
"""


def add(root, person, description, day, series, image, suffix="nii", time="08_20_30", old=False):
    number = f"S{series}" if old else f"I{image}"
    folder = root / "ADNI" / person / description / f"{day}_{time}.0" / number
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(1 if suffix == "nii" else 3):
        name = f"ADNI_{person}_MR_{description}_20191001114556321_{index}_S{series}_I{image}"
        (file := folder / f"{name}.{suffix}").write_text("x")
    return str(file if suffix == "nii" else folder)


@pytest.fixture
def chosen(tmp_path):
    root = tmp_path
    add(root, A, "MP-RAGE", "2006-04-18", 1, 10, "dcm", old=True)
    add(root, A, N3, "2006-04-18", 1, 11)
    add(root, A, f"{N3}__Scaled", "2006-04-18", 1, 12)
    add(root, A, "Hippocampal_Mask", "2006-04-18", 1, 14)
    add(root, A, f"{N3}__Scaled_2__Mask", "2006-04-18", 1, 15)
    add(root, A, f"{N3}__Scaled_2", "2006-05-20", 2, 16)
    add(root, A, "MPRAGE_Repeat", "2008-05-02", 4, 22, "dcm", time="07_00_00")
    add(root, B, "MPRAGE_ND", "2012-03-04", 6, 32, "dcm", time="07_00_00")
    add(root, B, "MPRAGE_GRAPPA2", "2012-03-04", 7, 33, "dcm", time="07_10_00")
    add(root, C, "Axial_T2_Star", "2018-01-29", 9, 42, "dcm", time="07_00_00")
    add(root, "005_S_0002", "Field_Mapping", "2018-01-29", 11, 71, "dcm")
    rows = [",".join(f'"{cell}"' for cell in row.split(",")) for row in (HEADER, *COLLECTION)]
    (root / "my_search_1_04_2027.csv").write_text("\n".join(rows))
    return [
        add(root, A, f"{N3}__Scaled_2", "2006-04-18", 1, 13),
        add(root, A, "MP-RAGE", "2008-05-02", 3, 21, "dcm"),
        add(root, B, "MPRAGE", "2012-03-04", 5, 31, "dcm", old=True),
        add(root, C, "Accelerated_Sag_IR-FSPGR", "2018-01-29", 8, 41, "dcm"),
        add(root, D, "Accelerated_Sagittal_MPRAGE__MSV21_", "2024-01-05", 10, 51, "dcm"),
    ]


def labels(cohort):
    return dict(zip(cohort.scans["scan"], cohort.scans["label"], strict=True))


def reasons(cohort):
    return {each.scan or each.participant_id: each.reason for each in cohort.excluded}


def test_the_collection_alone_gives_groups_and_one_image_a_visit(tmp_path, chosen):
    cohort = load_cohort(tmp_path, visits="all")
    first, later, smc, patient, ad = chosen
    assert cohort.layout == "ADNI"
    assert labels(cohort) == {first: "LMCI", later: "LMCI", smc: "SMC", ad: "AD"}
    assert cohort.scans["site"].tolist() == ["002", "002", "011", "941"]
    assert "Patient" in reasons(cohort)[patient]
    assert "no scan was found" in reasons(cohort)["003_S_0001"]
    assert len(cohort.excluded) == 13
    assert later not in labels(load_cohort(tmp_path))


@pytest.mark.parametrize(("name", "dot"), [("ADNIMERGE_18Feb2025", "_"), ("ADNIMERGE", ".")])
def test_adnimerge_gives_each_visit_its_diagnosis_and_age(tmp_path, chosen, name, dot):
    (tmp_path / f"{name}.csv").write_text(ADNIMERGE.replace("_bl", f"{dot}bl"))
    (tmp_path / "ADNIMERGE_DICT.csv").write_text("FLDNAME,TEXT\nDX,Diagnosis\n")
    (tmp_path / "my_search_1_04_2027.csv").unlink()
    cohort = load_cohort(tmp_path, visits="all")
    assert labels(cohort) == dict(zip(chosen, ["MCI", "Dementia", "SMC"], strict=False))
    assert cohort.scans["age"].tolist() == pytest.approx([84.74, 86.78, 70.78], abs=0.01)
    assert cohort.scans["sex"].tolist() == ["M", "M", "F"]
    assert cohort.scans["mmse"].isna().tolist() == [False, True, False]
    assert "within 365 days" in reasons(cohort)[chosen[3]]
    assert labels(load_cohort(tmp_path, window_days=800))[chosen[3]] == "CN"


@pytest.mark.parametrize("is_named", [False, True])
def test_dxsum_is_read_in_its_three_codings(tmp_path, chosen, is_named):
    (path := tmp_path / ("codes.csv" if is_named else "DXSUM_PDXCONV.csv")).write_text(DXSUM)
    cohort = load_cohort(tmp_path, visits="all", participants=path if is_named else None)
    expected = ["MCI", "Dementia", "SMC", "CN", "Dementia"]
    assert labels(cohort) == dict(zip(chosen, expected, strict=True))


def test_tables_that_disagree_leave_the_label_unknown(tmp_path, chosen):
    (tmp_path / "ADNIMERGE.csv").write_text(ADNIMERGE)
    (tmp_path / "DXSUM_01Jan2025.csv").write_text(DXSUM.replace(",,7,", ",,4,"))
    cohort = load_cohort(tmp_path)
    assert labels(cohort) == {chosen[0]: "MCI", chosen[3]: "CN", chosen[4]: "Dementia"}
    assert "disagree" in reasons(cohort)[chosen[2]]


def test_metadata_puts_1_5_tesla_first(tmp_path, chosen):
    xml = '<protocol term="Field Strength">2.9</protocol>'
    (tmp_path / "ADNI" / f"ADNI_{A}_MPR_S1_I13.xml").write_text(xml)
    (tmp_path / "ADNIMERGE.csv").write_text(ADNIMERGE)
    assert load_cohort(tmp_path).scans["scan"][0].endswith("_S2_I16.nii")


def test_a_table_of_ones_own_gives_the_labels(tmp_path, chosen):
    (path := tmp_path / "mine.csv").write_text(f"PTID,diagnosis\n{A},pMCI\n{C},sMCI\n")
    assert labels(load_cohort(tmp_path, participants=path)) == {
        chosen[0]: "pMCI",
        chosen[3]: "sMCI",
    }


def test_the_collection_labels_no_one_whom_ones_own_table_omits(tmp_path, chosen):
    (path := tmp_path / "mine.csv").write_text(f"PTID,Group\n{A},AD\n{C},CN\n")
    cohort = load_cohort(tmp_path, participants=path, label="Group")
    assert labels(cohort) == {chosen[0]: "AD", chosen[3]: "CN"}
    assert reasons(cohort)[chosen[4]] == "it has no row in mine.csv"


def test_an_illegible_date_is_named_and_a_missing_one_is_passed_over(tmp_path, chosen):
    (table := tmp_path / "DXSUM.csv").write_text(DXSUM.replace("2006-05-09", "-4"))
    assert labels(load_cohort(tmp_path))[chosen[1]] == "Dementia"
    table.write_text(DXSUM.replace("2006-05-09", "5/9/06"))
    with pytest.raises(MorphodxError, match="row 2: EXAMDATE is '5/9/06'"):
        load_cohort(tmp_path)


def test_a_download_with_no_table_asks_for_one(tmp_path, chosen):
    with pytest.raises(MorphodxError, match="--participants"):
        load_cohort(tmp_path / "ADNI")
