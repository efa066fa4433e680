import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec

from morphodx.atlas import MNI, recognise_space, regions_on, whole_brain_grid
from morphodx.cohort.simulate import PLANTED, simulate_cohort, simulate_scan
from morphodx.features.frame import make_frame, to_common_scale
from morphodx.image.files import read_volume
from morphodx.image.volume import Grid
from morphodx.registration import jacobian_determinant, level_set
from morphodx.runtime.errors import MorphodxError
from morphodx.runtime.workers import Workers

CORONAL = Grid((91, 1, 80), from_matvec(2 * np.eye(3), [-90, -22, -66]))
PSL_SLAB = Grid(
    (4, 50, 61), np.array([[0, 0, -3, 90], [-3, 0, 0, -18], [0, 3, 0, -60], [0, 0, 0, 1.0]])
)


def test_atrophy_changes_the_left_side_only():
    control, patient = (simulate_scan(PSL_SLAB, atrophy=atrophy).data for atrophy in (0, 1))

    changed = np.abs(patient - control) > 0.05 * control.max()

    assert changed.sum() > 100
    assert PSL_SLAB.to_mm(np.argwhere(changed))[:, 0].max() < 0


def test_registration_finds_what_was_planted():
    frame, regions = make_frame(CORONAL, MNI), regions_on(CORONAL, MNI)
    control, patient = (
        to_common_scale(simulate_scan(CORONAL, atrophy=atrophy).data, frame)[:, 0]
        for atrophy in (0, 0.8)
    )

    ratio = jacobian_determinant(level_set(patient, control, spacing=(2, 2)), (2, 2))

    numbers = regions.table.reset_index().set_index(["region", "side"])["index"]
    for region, side, direction in PLANTED:
        planted, other = (
            ratio[regions.index[:, 0] == numbers[region, where]].mean() for where in (side, "right")
        )
        assert planted > 1.3 if direction == "larger" else planted < 0.9
        assert abs(np.log(other)) < abs(np.log(planted)) / 2


def test_the_ventricle_wall_of_a_typical_patient_moves_more_than_5_mm():
    upward = Grid((1, 1, 40), from_matvec(np.eye(3), [-18, -32, 16]))

    def roof_mm(atrophy):
        profile = simulate_scan(upward, atrophy=atrophy).data.ravel()
        return np.flatnonzero(profile < 0.5 * profile.max()).max()

    assert roof_mm(0.75) - roof_mm(0) > 5


def test_a_seed_is_one_person_on_any_grid():
    turned = simulate_scan(PSL_SLAB, atrophy=0.5, seed=3).in_ras_order()

    def correlation(seed):
        other = simulate_scan(turned.grid, atrophy=0.5, seed=seed).data
        return np.corrcoef(turned.data.ravel(), other.ravel())[0, 1]

    assert correlation(3) > 0.995 > correlation(4)


def test_a_cohort_is_whole_brains_in_mni_space_and_says_that_it_is_simulated(tmp_path):
    path = simulate_cohort(tmp_path / "new", people_per_class=2, spacing_mm=4)

    table = pd.read_csv(path, sep="\t")
    assert list(table) == ["participant_id", "scan", "diagnosis", "age", "sex"]
    assert table["diagnosis"].value_counts().to_dict() == {"NC": 2, "AD": 2}
    assert table["participant_id"].str.startswith("simulated").all()
    scan = path.parent / table["scan"][0]
    assert b"Simulated" in nib.load(scan).header["descrip"].item()
    assert read_volume(scan).grid.matches(whole_brain_grid(4))
    assert recognise_space(read_volume(scan))[0] is MNI


def test_files_depend_on_the_seed_and_not_on_the_jobs(tmp_path):
    def files(seed, jobs):
        folder = tmp_path / f"{seed}-{jobs}"
        simulate_cohort(folder, people_per_class=3, seed=seed, workers=Workers(jobs), grid=PSL_SLAB)
        return [path.read_bytes() for path in sorted(folder.rglob("*.*"))]

    first = files(0, 1)

    assert len(set(first)) == 7
    assert files(0, 3) == first
    assert not set(files(1, 1)) & set(first)


def test_an_empty_cohort_is_refused(tmp_path):
    with pytest.raises(MorphodxError, match="people_per_class"):
        simulate_cohort(tmp_path, people_per_class=0)
