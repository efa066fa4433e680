import html
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from morphodx.atlas import MNI, whole_brain_grid
from morphodx.evaluation.calibration import Calibration
from morphodx.evaluation.outcome import Estimate
from morphodx.features.frame import make_frame
from morphodx.image.volume import Grid, Volume
from morphodx.preprocess.quality import Verdict
from morphodx.report.figures.scan_map import map_tiles
from morphodx.report.scan_page import at_share, write_scan_page
from morphodx.study.norms_comparison import Comparison, Deviation
from morphodx.study.norms_likeness import Judgement
from morphodx.study.predict import Scored


@pytest.fixture(scope="module")
def frame():
    return make_frame(whole_brain_grid(4.0), MNI)


def left_loss(frame):
    x_mm = frame.grid.to_mm(np.moveaxis(np.indices(frame.grid.shape), 0, -1))[..., 0]
    return Volume(np.where(frame.template.grey > 0.3, -3.0 * (x_mm < -10), np.nan), frame.grid)


@pytest.fixture
def scored(frame):
    comparison = Comparison(
        frame,
        controls=40,
        terms=("age", "head_size"),
        control_ages=(60, 90),
        compared_at_age=72,
        icv_ml=1500,
        volumes=(Deviation("hippocampus_left_ml", 2.51, 3.6, 2.94, 4.4, -3.6, 2.02, in_ml=True),),
        regions=(Deviation("Left Hippocampus", 0.35, 0.5, 0.4, 0.6, -3.0, 2.02),),
        w_map=left_loss(frame),
        likeness=Judgement(2.0, 3.5, 0.05, {"detail": 0.3}),
        training_ages=(60, 95),
    )
    picture = np.zeros((16, 50, 3), np.uint8)
    facts = ("a.nii", "p1", Verdict("pass", None, 0.9), picture, 72.0, "F")
    return Scored(*facts, "AD", {"NC": 0.2, "AD": 0.8}, 1.0, comparison)


@pytest.fixture
def page(frame, tmp_path):
    def write(scored, people=None, simulated=False, slope=1.0):
        people = people or {"NC": 75, "AD": 25}
        shares = {name: count / sum(people.values()) for name, count in people.items()}
        model = SimpleNamespace(
            pipeline="auto",
            people=people,
            classes=tuple(people),
            positive=[*people][-1],
            control="NC",
            class_proportions=shares,
            simulated=simulated,
            input=SimpleNamespace(frame=frame),
            weights=SimpleNamespace(calibration=Calibration(slope, np.log([*shares.values()]))),
            metrics={"auc": Estimate(0.84, 0.01, (0.77, 0.9))},
            predictors=SimpleNamespace(columns=()),
            confounds=SimpleNamespace(columns=()),
        )
        write_scan_page(tmp_path / "page.html", model, scored)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return write


def text_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", " ", page)).split())


def test_the_page_gives_the_probability_and_what_it_rests_on(page, scored):
    text = text_of(page(scored))

    for phrase in (
        "classes this scan as AD. The probability of AD is 80%",
        "75% NC, 25% AD",
        "above 25%",
        "AUC 0.84 95% interval 0.77–0.90",
        "40 controls (NC) aged about 60 to 90, allowing for age and head size",
        "Left hippocampus 2.51 2.94–4.40",
        "Left Hippocampus 70 80–120",
        "Nothing shows otherwise",
        "research tool, and this page is no diagnosis",
    ):
        assert phrase in text
    assert "simulated" not in text.lower()


def test_another_prevalence_follows_bayes_rule():
    # A positive test of sensitivity 0.9 and specificity 0.8, at prevalences of 0.5 and 0.1.
    assert at_share(0.9 / 1.1, trained=0.5, share=0.1) == pytest.approx(0.09 / (0.09 + 0.18))
    assert [at_share(p, trained=0.3, share=0.01) for p in (0, 1)] == [0, 1]


def test_a_failed_scan_has_its_reason_and_no_probability(page):
    failed = Scored("a.nii", None, Verdict("fail", "it is blank"), None, None, None)
    text = text_of(page(failed, simulated=True))

    assert "it is blank" in text
    assert "no diagnosis" in text
    assert "trained on simulated brains" in text
    assert "%" not in text
    assert "probabilit" not in text


@pytest.mark.parametrize(
    ("age", "changes", "phrase"),
    [
        (None, {"compared_at_age": None, "terms": ()}, "No age was given"),
        (30, {"compared_at_age": 60}, "not extrapolated: the comparison is with age 60"),
        (72, {"control_ages": None, "compared_at_age": None}, "Age is not allowed for"),
        (
            72,
            {"likeness": Judgement(6, 3.5, 0.05, {"detail": -6})},
            "may mislead: it has less fine",
        ),
        (72, {"likeness": None}, "could not be checked"),
        (72, {"controls": 0, "volumes": (), "regions": (), "w_map": None}, "holds no norms"),
    ],
)
def test_what_limits_the_comparison_is_said(page, scored, age, changes, phrase):
    limited = replace(scored, age=age, comparison=replace(scored.comparison, **changes))

    assert phrase in text_of(page(limited))
    assert phrase not in text_of(page(scored))


def test_three_classes_have_no_single_threshold_and_nothing_is_certain(page, scored):
    three = replace(scored, probabilities={"NC": 0.0, "MCI": 0.001, "AD": 0.999})
    text = text_of(page(three, {"NC": 50, "MCI": 30, "AD": 20}))

    assert "NC under 1% MCI under 1% AD over 99%" in text
    assert "threshold" not in text


def test_a_model_that_gives_everyone_one_probability_has_no_threshold_on_it(page, scored):
    same = replace(scored, probabilities={"NC": 0.75, "AD": 0.25})

    assert "threshold" not in text_of(page(same, slope=0.0))


def test_a_class_that_is_not_the_most_probable_is_said_to_be_so(page, scored):
    text = text_of(page(replace(scored, probabilities={"NC": 0.7, "AD": 0.3})))

    assert "as AD, though NC is more probable. The probability of AD is 30%" in text


def test_names_stay_text_and_nothing_is_fetched(page, scored):
    odd = "<b id=x>"
    named = replace(scored, scan=odd, participant_id=odd, notes=odd, predicted=odd)
    source = page(replace(named, probabilities={"NC": 0.2, odd: 0.8}), {"NC": 5, odd: 5})

    assert odd not in source
    assert set(re.findall(r'(?:src|href)="(.{5})', source)) == {"data:"}


@pytest.mark.parametrize(("thickness", "tiles"), [(None, 8), (5, 4), (1, 1)])
def test_the_persons_left_is_drawn_on_the_left(frame, thickness, tiles):
    if thickness:
        to_mm = np.array([[3, 0, 0, -80], [0, 4, 0, -30], [0, 0, 2, -60], [0, 0, 0, 1.0]])
        frame = make_frame(Grid((54, thickness, 70), to_mm), MNI)
    drawn = map_tiles(left_loss(frame), frame)

    assert len(drawn) == tiles
    for tile in drawn:
        pixels = np.asarray(tile.image).astype(int)
        blue_columns = np.flatnonzero((pixels[..., 2] - pixels[..., 0] > 100).any(axis=0))
        assert tile.sides == ("L", "R")
        assert 0 < blue_columns.max() < pixels.shape[1] / 2


def test_the_page_loads_no_plotting_library():
    code = "import sys, morphodx.report.scan_page; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
