import numpy as np
import pytest

from morphodx import MorphodxError
from morphodx.stats import label_clusters


@pytest.mark.parametrize("shape", [(7, 9), (7, 1, 9)])
def test_signs_stay_apart_and_small_clusters_go(shape):
    signed = np.zeros((7, 9))
    signed[:2, :2], signed[:2, 2:5], signed[2, 5], signed[5, :3] = -3, 4, 2, -9
    expected = np.where(signed > 0, 1, 2 * (signed == -3))

    labels = label_clusters(signed.reshape(shape), voxel_mm3=2.5, min_mm3=10)

    np.testing.assert_array_equal(labels, expected.reshape(shape))


def test_a_corner_does_not_join():
    signed = np.zeros((2, 3, 4))
    assert not label_clusters(signed, voxel_mm3=1).any()
    signed[0, 0, 0] = signed[1, 1, 1] = 1
    assert label_clusters(signed, voxel_mm3=1).max() == 2


def test_a_list_serves_as_a_map():
    assert label_clusters([1, 0, -2, -2], voxel_mm3=1).tolist() == [2, 0, 1, 1]


@pytest.mark.parametrize(
    "wrong",
    [
        *({"signed": each} for each in (None, "t.nii", 3, [[1], [1, 2]], [1j])),
        *({"voxel_mm3": each} for each in (None, (2, 2, 2), -8)),
        {"min_mm3": "large"},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(MorphodxError, match=f"{next(iter(wrong))} must be"):
        label_clusters(**{"signed": np.ones((2, 3)), "voxel_mm3": 8} | wrong)
