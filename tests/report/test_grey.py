from dataclasses import replace

import numpy as np
import pytest

from morphodx.atlas.spaces import MNI, whole_brain_grid
from morphodx.features.steps.grey import Grey
from morphodx.image.volume import Grid, Volume
from morphodx.report.figures import grey
from morphodx.report.figures.sheet import rasterise
from morphodx.report.figures.whole_brain import FIRST_MM, WholeBrain
from morphodx.report.method import chosen_heights_mm

LEFT_FRONT_MM = (-48, 36, 9)  # just under the surface


def spot(grid, centre_mm, value):
    positions_mm = grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.float32(value) * (np.linalg.norm(positions_mm - centre_mm, axis=-1) < 7)


@pytest.fixture(scope="module")
def figures(small_study):
    found = small_study.grey_matter
    t = spot(found.frame.grid, LEFT_FRONT_MM, -5) * found.mask
    found = replace(found, contrasts=(replace(found.main, t=t, thresholded=t),))
    return grey.draw(replace(small_study, grey_matter=found))


def sides_of_the_blue(figure):
    """Return, for each tile, the letter that marks the side on which it is blue."""
    pixels = np.asarray(rasterise(figure)).astype(int)
    is_blue = (pixels[..., 2] - pixels[..., 0] > 60)[::-1]
    sides = ""
    for tile in figure.artists[:9]:
        box = tile.get_window_extent()
        _, columns = np.nonzero(is_blue[int(box.y0) : int(box.y1), int(box.x0) : int(box.x1)])
        places = {
            text: text.get_transform().transform(text.get_position()) for text in figure.texts
        }
        left, right = (text.get_text() for text, place in places.items() if box.contains(*place))
        sides += "-" if not len(columns) else left if columns.mean() < box.width / 2 else right
    return sides


def test_a_loss_in_the_left_frontal_lobe_lies_by_the_right_letter_in_every_view(figures):
    sides = sides_of_the_blue(figures["grey_rendering"])

    assert sides[:2] == "A-"  # the left hemisphere's outside, and not the right's
    assert sides[3:5] == "--"  # too far from the midline
    assert set(sides[2] + sides[5]) <= {"L", "-"}
    assert sides[6:] == "ALL"


def test_the_overlay_cuts_through_the_peak_and_names_the_space(figures):
    titles = [t.get_text() for t in figures["grey_overlay"].texts if t.get_text().startswith("MNI")]

    place_mm = [float(title.split()[3].replace("−", "-")) for title in titles]

    assert np.linalg.norm(np.subtract(place_mm, LEFT_FRONT_MM)) < 7


def test_the_count_by_slice_peaks_at_the_height_of_the_loss(figures):
    _, curve = figures["grey_by_slice"].axes[0].patches
    counts, edges_mm, _ = curve.get_data()

    assert np.average(edges_mm[:-1] + 1.5, weights=counts) == pytest.approx(9, abs=1.5)


def test_the_chosen_slices_are_marked_only_if_the_classifiers_read_no_others(small_study):
    assert chosen_heights_mm(Grey(), small_study.frame) == pytest.approx((-35, -5))
    assert chosen_heights_mm(Grey(slices="all"), small_study.frame) is None


def test_what_a_slab_does_not_cover_is_darker():
    vox_to_mm = whole_brain_grid(2.0).vox_to_mm.copy()
    vox_to_mm[1, 3] = -30
    slab = Grid((91, 5, 91), vox_to_mm)
    brain = WholeBrain.around(slab, MNI)

    values, anatomy = brain.cut(Volume(np.ones(slab.shape, np.float32), slab), 2, 0)

    whole = brain.t1[:, :, -FIRST_MM[2]]
    inside, outside = -26 - FIRST_MM[1], 10 - FIRST_MM[1]
    assert values[:, inside].all()
    assert not values[:, outside].any()
    np.testing.assert_array_equal(anatomy[:, inside], whole[:, inside])
    assert anatomy[:, outside].sum() < 0.6 * whole[:, outside].sum()
