"""A model stores weights and not voxels, so every release and processor must find the same ones."""

import numpy as np
import pytest
from nibabel.affines import from_matvec

from morphodx.atlas import MNI, T88
from morphodx.features.frame import make_frame
from morphodx.features.head import HEAD_GRID
from morphodx.features.images import Kind
from morphodx.features.steps.anatomy import Anatomy
from morphodx.features.steps.grey import Grey
from morphodx.image.volume import Grid

# Its voxels lie halfway between the template's, where thresholds meet exact ties.
FMRIPREP = Grid((97, 115, 97), from_matvec(2 * np.eye(3), (-96.5, -132.5, -78.5)))
WHOLE_T88 = Grid((176, 208, 176), from_matvec(np.eye(3), (-88, -123, -74)))


@pytest.mark.parametrize(
    ("grid", "space", "brain", "grey", "anatomy"),
    [
        (HEAD_GRID, MNI, 563827, 9958, [31178, 12300, 12300, 36900, 40, 6382, 6382, 8]),
        (FMRIPREP, MNI, 237439, 10511, [33550, 12196, 12196, 36588, 40, 6307, 6307, 8]),
        (WHOLE_T88, T88, 1560200, 7781, [26374, 10297, 10297, 30891, 40, 5198, 5198, 8]),
    ],
)
def test_usual_grids_have_the_columns_of_format_1(grid, space, brain, grey, anatomy):
    frame = make_frame(grid, space)

    assert frame.template.brain.sum() == brain
    assert Grey().plan(frame, Kind.ALIGNED).group_sizes.tolist() == [grey]
    assert Anatomy().plan(frame, Kind.ALIGNED).group_sizes.tolist() == anatomy
