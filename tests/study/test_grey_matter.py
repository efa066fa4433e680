import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphodx import MorphodxError
from morphodx.atlas import MNI, regions_on
from morphodx.cohort import Cohort
from morphodx.features.frame import make_frame
from morphodx.features.images import Kind
from morphodx.features.steps.grey import Grey
from morphodx.image.volume import Grid
from morphodx.runtime.workers import Workers
from morphodx.study.grey_findings import VoxelTest
from morphodx.study.grey_matter import GreyMatterFinder

LABELS = ["NC", "AD", "MCI"] * 12


@pytest.fixture(scope="module", params=[5, 1], ids=["slab", "slice"])
def frame(request):
    vox_to_mm = np.array([[2, 0, 0, -79], [0, 3, 0, -24], [0, 0, 2.5, -50], [0, 0, 0, 1.0]])
    return make_frame(Grid((80, request.param, 54), vox_to_mm), MNI)


@pytest.fixture(scope="module")
def left_hippocampus(frame):
    atlas = regions_on(frame.grid, MNI)
    (number,) = atlas.table.query("region == 'Hippocampus' and side == 'left'").index
    return ((atlas.index == number) & Grey().mask(frame))[Grey().mask(frame)]


@pytest.fixture
def maps(rng, left_hippocampus):
    """Simulated: a fifth of the left hippocampus is lost in AD, and none in MCI."""
    lost = 0.1 * np.outer(np.equal(LABELS, "AD"), left_hippocampus)
    return (rng.normal(0.5, 0.02, lost.shape) - lost).astype(np.float32)


@pytest.fixture
def find(frame, tmp_path):
    def find(maps, step=VoxelTest(), **columns):  # noqa: B008 (frozen)
        rows = np.arange(len(LABELS))
        names = {"participant_id": rows.astype(str), "scan": rows.astype(str), "row": rows + 2}
        scans = pd.DataFrame(names | {"label": LABELS} | columns)
        cohort = Cohort(scans, ("NC", "MCI", "AD"), "", "diagnosis")
        with GreyMatterFinder(step, Grey(), frame, Kind.MAP, tmp_path) as finder:
            for row, values in zip(scans.itertuples(), maps, strict=True):
                finder.add(row.participant_id, row.label, row.scan, values)
            return finder.findings(cohort, {}, 0, Workers(1))

    return find


def test_planted_loss_is_found_and_named(find, maps, frame, left_hippocampus):
    found = find(maps, VoxelTest(correction="fwe"))

    assert [contrast.name for contrast in found.contrasts] == ["AD vs NC", "MCI vs NC"]
    np.testing.assert_array_equal(found.main.thresholded[found.mask] < 0, left_hippocampus)
    (cluster,) = found.clusters.itertuples()
    assert (cluster.regions, cluster.direction, cluster.space) == ("Hippocampus", "smaller", "MNI")
    assert cluster.volume_mm3 == 15 * left_hippocampus.sum()
    peak_mm = frame.grid.to_mm(np.argwhere(found.main.t == found.main.t.min())[0])
    assert [cluster.peak_x, cluster.peak_y, cluster.peak_z] == list(peak_mm)
    top = found.regions.iloc[0]
    assert list(top[["region", "side", "direction"]]) == ["Hippocampus", "left", "smaller"]
    assert top["volume_change_percent"] == pytest.approx(-20, abs=1)
    assert found.regions["significant"].sum() == 1
    assert found.main.voxels_by_slice().sum().to_dict() == {"smaller": top["voxels"], "larger": 0}


def test_a_large_cluster_still_lists_its_small_regions(find, maps):
    maps[1::3] -= 0.06

    found = find(maps)

    assert found.clusters["regions"].str.startswith("Hippocampus; ").any()
    assert found.regions.loc[0, "region"] == "Hippocampus"


def test_a_region_whose_voxels_go_against_its_total_is_mixed(find, maps, left_hippocampus):
    maps[1::3, np.flatnonzero(left_hippocampus)[:5]] += 0.05 * left_hippocampus.sum()

    top = find(maps, VoxelTest(min_cluster_mm3=0)).regions.iloc[0]

    assert top["direction"] == "mixed"
    assert top["peak_t"] < 0 < top["volume_change_percent"]


@pytest.mark.parametrize("test", ["student", "welch"])
def test_a_person_counts_once(find, maps, test):
    people = [*map(str, range(33)), "0", "1", "0"]  # rescans; the last one has a new label

    found = find(maps, VoxelTest(test=test), participant_id=people)

    first = maps[:33].astype(float)
    expected = stats.ttest_ind(first[1::3], first[::3], equal_var=test == "student")
    np.testing.assert_allclose(found.main.t[found.mask], expected.statistic, atol=1e-4)
    np.testing.assert_allclose(found.mean["MCI"][found.mask], first[2::3].mean(axis=0), rtol=1e-6)
    assert found.people == {"NC": 11, "MCI": 11, "AD": 11}


def test_a_covariate_removes_what_it_explains(find, rng, left_hippocampus):
    age = rng.normal(70, 3, 36) + 10 * np.equal(LABELS, "AD")
    maps = rng.normal(0.5, 0.02, (36, len(left_hippocampus)))
    maps -= 0.02 * np.outer(age - 70, left_hippocampus)
    columns = {"age": age, "sex": ["F", "M"] * 18}

    assert len(find(maps, **columns).clusters) == 1
    assert find(maps, VoxelTest(covariates="age,sex"), **columns).clusters.empty


def test_equal_maps_give_finite_maps_and_empty_tables_with_columns(find, maps):
    some, none = find(maps), find(np.zeros_like(maps))

    assert none.clusters.empty
    assert none.clusters.dtypes.equals(some.clusters.dtypes)
    assert set(none.regions["direction"]) == {"none shown"}
    assert not none.regions.isna().any(axis=None)
    assert all(np.isfinite(image).all() for image in none.images().values())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "sex is not in the table"),
        ({"sex": ["F", None, "M"] * 12}, "sex is missing for 12 of 36 scans, first in row 3"),
        ({"sex": ["F", "M", "M"] * 12}, "AD against NC cannot be adjusted for sex"),
    ],
)
def test_a_bad_covariate_is_named(find, maps, columns, message):
    with pytest.raises(MorphodxError, match=message):
        find(maps, VoxelTest(covariates="sex"), **columns)


def test_settings_that_cannot_work_are_refused():
    for score in ("mmse", "CDGLOBAL", "CDRSB", "NACCMMSE"):
        with pytest.raises(MorphodxError, match="diagnosis by another name"):
            VoxelTest(covariates=score)
    with pytest.raises(MorphodxError, match="Raise permutations"):
        VoxelTest(correction="fwe", alpha=0.0001)
