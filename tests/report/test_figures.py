import numpy as np
import pandas as pd
import pytest

from morphodx.features.pair import Registration
from morphodx.image.volume import Grid
from morphodx.report import pair_figure
from morphodx.report.figures.colours import Scale, grey
from morphodx.report.figures.montage import Montage
from morphodx.report.figures.sheet import Box, Sheet, class_labels, house_style, rasterise
from morphodx.report.figures.steps import Steps
from morphodx.report.figures.view import View
from morphodx.study.findings import PairFindings

SPACING_MM = np.array([2.0, 3.0, 4.0])


def whole_view(shape):
    return View.around(np.ones(shape, bool), 1, SPACING_MM[:2])


def pixels_in(sheet, box):
    left, top, width, height = np.round(np.array(box) * sheet.figure.dpi).astype(int)
    return np.asarray(rasterise(sheet.figure))[top : top + height, left : left + width]


def pair_of(image):
    grid, flat = Grid(image.shape, np.diag([*SPACING_MM, 1])), image.squeeze().astype(np.float32)
    field_mm = np.ones((*flat.shape, flat.ndim), np.float32)
    spacing_mm = SPACING_MM[np.array(image.shape) > 1]
    pair = Registration(flat, flat, spacing_mm, np.eye(flat.ndim + 1), flat, field_mm)
    return PairFindings(grid, None, pair, np.eye(4), 5.0, image > 2, pd.DataFrame())


def test_the_upper_right_of_a_ras_slice_is_drawn_upper_right_and_to_scale():
    image = np.zeros((30, 10))
    image[25:, 8:] = 1
    montage = Montage(whole_view(image.shape), 1, 2)

    montage.tile(0, 1, grey(image))

    box = montage.box(0, 1)
    tile = pixels_in(montage, box)[..., 0]
    assert box.width / box.height == pytest.approx(60 / 30)
    assert [tile[5, -5], tile[5, 5], tile[-5, -5], tile[-5, 5]] == [240, 0, 0, 0]


def test_arrows_point_the_way_that_the_moving_tissue_goes():
    # moved(x + field) = reference(x): with a negative field, tissue moves right and up.
    image = np.ones((12, 9), np.float32)
    field_mm = np.full((12, 9, 2), [-2, -1], np.float32)
    pair = Registration(image, image, SPACING_MM[:2], np.eye(3), image, field_mm)
    montage = Montage(whole_view(image.shape), 1, 1)

    montage.arrows(0, 0, Steps.of_slice(pair, image > 0, 5.0).travel_mm, longest_mm=3)

    outline = montage.figure.artists[0].get_paths()[0].vertices
    right, down = outline[3] - (outline[0] + outline[6]) / 2
    assert right > 0
    assert down == pytest.approx(-right / 2)


def test_growth_is_red_and_loss_is_blue_and_no_value_leaves_the_anatomy():
    values = np.array([[20.0, -20.0, np.nan]])

    grown, lost, unknown = Scale("", 20, signed=True).paint(values, np.ones((1, 3)))[0]

    assert grown[0] > grown[2]
    assert lost[2] > lost[0]
    assert len(set(unknown)) == 1


@pytest.mark.parametrize(
    ("values", "limit"), [([0, 0], 0.1), ([np.nan], 0.1), ([-27, np.nan, 5], 30), ([100], 100)]
)
def test_a_scale_ends_at_a_round_number(values, limit):
    assert Scale.fitted("", np.array(values, float)).limit == pytest.approx(limit)


@pytest.mark.parametrize("name", ["患者", "x" * 40, "two\nlines"])
def test_classes_are_numbered_when_a_name_cannot_be_drawn(name):
    assert class_labels(["NC", name]) == {"NC": "Class 1", name: "Class 2"}


def test_dollar_signs_stay_text():
    with house_style():
        sheet = Sheet(1)
        sheet.text(4, 0.5, class_labels(["é $x^{$"])["é $x^{$"])

    assert pixels_in(sheet, Box(3, 0, 2, 1)).min() < 100


@pytest.mark.parametrize(
    ("shape", "place"),
    [((40, 31, 25), "y = 45 mm"), ((40, 31, 3), "z = 4 mm"), ((40, 1, 25), "y = 0 mm")],
)
def test_a_pair_shows_its_middle_coronal_slice_or_a_slabs_own(rng, shape, place):
    figure = pair_figure(pair_of(rng.random(shape)))

    assert any(text.get_text().endswith(place) for text in figure.texts)
    assert np.asarray(rasterise(figure)).std() > 50


def test_a_sagittal_pair_shows_no_anatomy(rng):
    first, second = (rasterise(pair_figure(pair_of(rng.random((1, 31, 25))))) for _ in range(2))

    np.testing.assert_array_equal(first, second)
