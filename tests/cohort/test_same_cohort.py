import shutil

import nibabel as nib
import pandas as pd

import morphodx
from morphodx.cohort.sources import find_in_layout
from morphodx.study.given_scans import given_scans
from morphodx.study.predict_requests import find_requests


def test_a_table_bids_and_oasis_discs_give_the_same_results(small_table, tmp_path):
    rows = pd.read_csv(small_table, sep="\t").head(8)
    scans = [small_table.parent / scan for scan in rows["scan"]]
    numbers = [f"{number:04}" for number in range(1, len(rows) + 1)]
    bids, discs = tmp_path / "bids", tmp_path / "discs"
    for scan, number in zip(scans, numbers, strict=True):
        anat, visit = bids / f"sub-{number}/anat", f"OAS1_{number}_MR1"
        t88 = discs / f"disc{int(number) % 2 + 1}/{visit}/PROCESSED/MPRAGE/T88_111"
        anat.mkdir(parents=True)
        t88.mkdir(parents=True)
        shutil.copy(scan, anat / f"sub-{number}_T1w.nii.gz")
        nib.save(nib.load(scan), t88 / f"{visit}_mpr_n4_anon_111_t88_masked_gfc.img")
    rows.assign(scan=scans).to_csv(tmp_path / "table.csv", index=False)
    people = rows.drop(columns="scan").assign(participant_id=[f"sub-{n}" for n in numbers])
    people[::-1].to_csv(bids / "participants.tsv", sep="\t", index=False)
    ratings = {
        "ID": [f"OAS1_{number}_MR1" for number in numbers],
        "M/F": rows["sex"],
        "Age": rows["age"],
        "CDR": rows["diagnosis"].map({"NC": 0, "AD": 1}),
    }
    pd.DataFrame(ratings)[::-1].to_csv(discs / "oasis_cross-sectional.csv", index=False)

    options = {"recipes": "displacement", "folds": 2, "repeats": 1, "jobs": 1, "progress": False}
    studies = [
        morphodx.run(data, cache=tmp_path / "cache", **options)
        for data in (tmp_path / "table.csv", bids, discs)
    ]

    assert [study.cohort.layout for study in studies] == ["table", "BIDS", "OASIS-1"]
    first, *others = (s.predictions.drop(columns=["participant_id", "scan"]) for s in studies)
    assert first["score"].nunique() > len(rows)
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_preprocessing_does_not_need_a_legible_sex(tmp_path):
    (scan := tmp_path / "sub-1/anat/sub-1_T1w.nii").parent.mkdir(parents=True)
    scan.write_text("0")
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-1\t89+")
    assert given_scans(tmp_path, raw=True, columns=["age"])[0].facts == {"age": 89}
    (tmp_path / "participants.tsv").write_text("participant_id\tsex\nsub-1\t2")
    assert find_in_layout(tmp_path, raw=True).rows["scan"].tolist() == [str(scan)]


def test_predict_takes_a_layout_with_each_visits_own_age(tmp_path):
    for name in (
        "ses-1/anat/sub-1_ses-1_T1w",
        "ses-2/anat/sub-1_ses-2_T1w",
        "ses-2/anat/sub-1_T2w",
    ):
        (scan := tmp_path / f"bids/sub-1/{name}.nii").parent.mkdir(parents=True, exist_ok=True)
        scan.write_text("0")
    (table := tmp_path / "ages.csv").write_text("participant_id,session_id,age\n1,2,72\n1,1,70")
    requests = find_requests(tmp_path / "bids", ["age"], participants=table)
    assert [request.facts["age"] for request in requests] == [70, 72]
