import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from morphodx.atlas import MNI, T88, TALAIRACH, regions_on, template_on, whole_brain_grid
from morphodx.atlas.labels import read_labels
from morphodx.image.files import read_volume
from morphodx.image.resample import resample
from morphodx.image.volume import Grid

GRID = whole_brain_grid(2)


@pytest.fixture(scope="module")
def regions():
    return regions_on(GRID, MNI)


def around(point_mm):
    """A mirrored, permuted grid with the point at voxel (1, 1, 2)."""
    axes = np.array([[0, 0, -1.0], [-1, 0, 0], [0, 1, 0]])
    return Grid((3, 4, 5), from_matvec(axes, point_mm - axes @ [1, 1, 2]))


def mask_of(regions, region, side):
    table = regions.table
    return (
        regions.index == table.index[(table["region"] == region) & (table["side"] == side)].item()
    )


@pytest.mark.parametrize("space", [MNI, T88, TALAIRACH], ids=lambda space: space.name)
@pytest.mark.parametrize(
    ("mni_mm", "region", "side"),
    [
        ((-27, -20, -16), "Hippocampus", "left"),
        ((23, -4, -20), "Amygdala", "right"),
        ((-25, 4, 0), "Putamen", "left"),
        ((11, -19, 7), "Thalamus", "right"),
        ((-12, -14, 24), "Lateral Ventricle", "left"),
        ((0, -28, -30), "Brainstem", "midline"),
        ((-7, -62, 50), "Precuneus", "left"),
        ((60, -30, -8), "Middle Temporal Gyrus", "right"),
    ],
)
def test_landmarks_have_their_names_in_every_space(space, mni_mm, region, side):
    regions = regions_on(around(apply_affine(MNI.to(space), mni_mm)), space)

    assert tuple(regions.table.loc[regions.index[1, 1, 2], ["region", "side"]]) == (region, side)


def test_talairach_volumes_give_the_daemons_answers_at_talairach_coordinates():
    cells = read_labels("talairach_ba")
    cube_mm = np.argwhere(np.ones((5, 5, 5))) + np.array([43.0, 43, 13])

    names = [cells.names[label] for label in cells.at(cube_mm)]

    # The Daemon's manual counts 20 and 16; this copy of its volume differs by one voxel.
    counts = names.count("Brodmann area 46"), names.count("Brodmann area 10")
    assert counts == pytest.approx((20, 16), abs=1)
    assert cells.names[cells.at(np.array([[-20.0, 15, 5]]))[0]] == "Putamen"


def test_the_nearest_label_agrees_with_scipys_distance_transform():
    cells = read_labels("talairach_ba")
    box = cells.volume.data[30:70, 50:100, 10:60]
    distance = ndimage.distance_transform_edt(box == 0)[6:-6, 6:-6, 6:-6]
    voxels = np.argwhere(np.ones(distance.shape)) + np.array([36, 56, 16])

    found = cells.at(cells.volume.grid.to_mm(voxels), reach_mm=5)

    assert 0 < np.mean(found > 0) < 1
    np.testing.assert_array_equal(found > 0, distance.ravel() <= 5)


def test_brodmann_areas_come_commonest_first_from_a_mask_or_from_voxels(regions):
    precentral = mask_of(regions, "Precentral Gyrus", "left")

    areas = regions.brodmann_of(precentral)

    assert areas.split(", ")[:2] == ["6", "4"]
    assert regions.brodmann_of(np.argwhere(precentral)) == areas


def test_nuclei_and_empty_masks_have_no_brodmann_area(regions):
    assert regions.brodmann_of(ndimage.binary_erosion(mask_of(regions, "Putamen", "left"))) == "n/a"
    assert regions.brodmann_of(np.zeros(GRID.shape, bool)) == "n/a"


def test_the_regions_fill_the_brain_and_each_has_one_row(regions):
    brain = template_on(GRID, MNI).brain

    assert not regions.index[~brain].any()
    assert np.mean(regions.index[brain] > 0) > 0.995
    np.testing.assert_array_equal(np.unique(regions.index)[1:], regions.table.index)
    assert not regions.table.duplicated(["region", "side"]).any()
    assert not regions.table["region"].isin(["", "Sub-Gyral", "Extra-Nuclear"]).any()
    assert set(regions.table.query("region == 'Hippocampus'")["gyrus"]) == {"Parahippocampal Gyrus"}


def test_a_grid_that_misses_the_brain_has_no_regions():
    regions = regions_on(around(np.array([300, 0, 0])), MNI)

    assert regions.table.empty
    assert not regions.index.any()


@pytest.mark.parametrize(
    ("region", "labels"),
    [
        ("Hippocampus", [99]),
        ("Amygdala", [70]),
        ("Putamen", [72]),
        ("Thalamus", [91]),
        ("Caudate", [100]),
        ("Lateral Ventricle", [92, 56]),
    ],
)
def test_deep_structures_overlap_cerebra(regions, cerebra, region, labels):
    ours, theirs = mask_of(regions, region, "left"), np.isin(cerebra, labels)

    assert 2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum()) > 0.7


@pytest.fixture(scope="module")
def cerebra(data_dir):
    return resample(read_volume(data_dir / "atlases/cerebra.nii.gz"), GRID, nearest=True).data
