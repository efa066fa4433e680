import base64
import io
import json
import re
import time
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib as mpl
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from morphodx.cohort import Exclusion, load_cohort
from morphodx.report import STUDY_FILES, answer, study, write_study
from morphodx.runtime.cache import Cache
from morphodx.runtime.workers import Workers
from morphodx.study.run import run_study
from morphodx.study.settings import Settings

HOSTILE = ("<script>a()</script>", "=$x^{$ 患者", "long " * 30 + "name")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.figures, self.text = [], [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img" and "figure" in self.tags[-3:]:
            self.figures.append(dict(attributes)["src"])
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def images(self):
        encoded = [text.split(",")[1] for text in self.figures]
        return [Image.open(io.BytesIO(base64.b64decode(text))) for text in encoded]


@pytest.fixture(scope="module")
def written(small_study, tmp_path_factory):
    excluded = (Exclusion("left-out-person", "/private/scan.nii", "/private/scan.nii is blank"),)
    results = replace(small_study, cohort=replace(small_study.cohort, excluded=excluded))
    folder = tmp_path_factory.mktemp("study")
    with mpl.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        return results, folder, write_study(results, folder, jobs=2)


def test_files_hold_the_results(written):
    results, folder, _ = written

    summary = json.loads((folder / "results.json").read_text())
    for name, outcome in results.outcomes.items():
        assert summary["pipelines"][name]["auc"]["mean"] == outcome.metrics["auc"].mean
    rows = {
        "predictions": len(results.outcomes) * 3 * 24,
        "metrics": sum(len(outcome.metrics) for outcome in results.outcomes.values()),
        "subgroups": len(results.evidence.subgroups),
        "patterns": len(results.patterns.regions),
        "regions": len(results.regions),
        "regions_tested": len(results.tested_regions),
        "demographics": len(results.demographics),
        "cohort_tests": len(results.cohort_tests),
        "clusters": len(results.grey_matter.clusters),
        "qc": 24,
        "excluded": 1,
    }
    assert {path.stem: len(pd.read_csv(path, sep="\t")) for path in folder.glob("*.tsv")} == rows
    change = nib.load(folder / "maps" / "volume_change_percent.nii.gz")
    np.testing.assert_array_equal(change.get_fdata(), results.displacement.volume_change_percent)


def test_every_file_is_announced(written):
    folder = written[1]

    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}

    assert names <= set(STUDY_FILES)
    unwritten = {name for name in set(STUDY_FILES) - names if name.startswith("figures/")}
    assert unwritten == {"figures/permutation.png", "figures/test_cohort.png"}


def test_the_report_opens_with_the_answer_and_shows_every_figure(written):
    results, folder, figures = written
    page = Page(folder / "report.html")

    text = " ".join(page.text.split())
    assert (
        text.index("Simulated data.")
        < text.index(" ".join(answer(results).split()))
        < text.index("The cohort")
    )
    assert {path.stem for path in (folder / "figures").iterdir()} == set(figures)
    assert len(page.images()) == len(figures)
    for image in page.images():
        pixels = np.asarray(image)
        assert pixels[0, 0].min() > 250  # the user's own matplotlib settings have no say
        assert pixels.std() > 10


@pytest.mark.parametrize("name", ["report.html", "people.html"])
def test_pages_need_no_other_file(written, name):
    page = Page(written[1] / name)

    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "url(" not in page.text
    assert page.tags.count("script") == (name == "report.html")  # the viewer


def test_only_the_page_of_people_names_anyone(written):
    results, folder, _ = written
    private = ["left-out-person", "/private", *results.qc["participant_id"], *results.qc["scan"]]

    for name, is_named in (("report.html", False), ("results.json", False), ("people.html", True)):
        text = (folder / name).read_text(encoding="utf-8")
        assert {word in text for word in private} == {is_named}


def test_a_figure_is_fit_for_two_columns_of_a_journal(written):
    with Image.open(written[1] / "figures" / "scores.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        assert 25.4 * image.width / 300 == pytest.approx(183, abs=0.5)


def test_a_figure_can_be_saved_again_at_any_size(written):
    stream = io.BytesIO()

    written[2]["key_slices"].savefig(stream, format="png", dpi=50)

    assert Image.open(stream).width == 450


def test_single_slices_of_three_oddly_named_classes_in_one_repeat(small_table, tmp_path):
    scans = load_cohort(small_table).scans
    for index, scan in enumerate(scans["scan"]):
        image = nib.as_closest_canonical(nib.load(scan))
        image.slicer[:, ::2, 24:25].to_filename(tmp_path / f"{index}.nii")
    people = np.arange(len(scans)) // 2
    table = {
        "participant_id": [f'"><script>{person}' for person in people],
        "scan": [f"{index}.nii" for index in range(len(scans))],
        "diagnosis": [HOSTILE[person % 3] for person in people],
    }
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
    cohort = load_cohort(tmp_path / "table.csv")
    results = run_study(cohort, Settings(folds=2, repeats=1), Workers(1), Cache())
    found = results.displacement
    nothing = replace(found, regions=found.regions.assign(significant=False))
    (out := tmp_path / "out").mkdir()

    write_study(replace(results, displacement=nothing), out)

    report, people_page = Page(out / "report.html"), Page(out / "people.html")
    assert (report.tags + people_page.tags).count("script") == 1  # the viewer
    assert re.findall(r'data-axis="(\d)"', (out / "report.html").read_text("utf-8")) == ["2", "2"]
    assert table["participant_id"][0] in people_page.text
    for words in (*HOSTILE, "No region differs", "no reproduction", "no SD", "pair by pair"):
        assert words in report.text
    assert {path.relative_to(out).as_posix() for path in out.rglob("*.*")} <= set(STUDY_FILES)


def report_of(results, folder):
    figures = write_study(results, folder)
    return " ".join(Page(folder / "report.html").text.split()), figures


def test_a_map_with_nothing_significant_says_so_and_is_still_drawn(small_study, tmp_path):
    found = small_study.grey_matter
    nothing = replace(
        found,
        contrasts=(replace(found.main, t=0 * found.main.t, thresholded=0 * found.main.t),),
        clusters=found.clusters.head(0),
        regions=found.regions.assign(significant=False),
    )

    text, figures = report_of(
        replace(small_study, grey_matter=nothing, displacement=None), tmp_path
    )

    assert "Grey matter did not differ significantly" in text
    assert "no voxel is significant" in text
    assert "Where: displacement" not in text
    for name in ("grey_rendering", "grey_montage", "grey_by_slice"):
        assert "No voxel is significant" in [each.get_text() for each in figures[name].texts]


def test_one_job_draws_nothing_while_the_tables_are_written(small_study, tmp_path, monkeypatch):
    events, write_tsv, rasterise = [], study.write_tsv, study.rasterise

    def write_slowly(*arguments):
        time.sleep(0.05)
        write_tsv(*arguments)
        events.append("table")

    monkeypatch.setattr(study, "write_tsv", write_slowly)
    monkeypatch.setattr(study, "rasterise", lambda each: events.append("figure") or rasterise(each))

    write_study(replace(small_study, displacement=None, grey_matter=None), tmp_path, jobs=1)

    assert "table" not in events[events.index("figure") :]


def test_a_ranked_hold_out_without_maps_shows_only_what_ran(small_study, tmp_path):
    recipe = replace(small_study.settings.recipes[-1], name="<b>患者 $x^{$", ranked=True)
    results = replace(
        small_study,
        settings=Settings((recipe,), repeats=3, holdout=0.25),
        headline=recipe.headline,
        outcomes={
            name: small_study.outcomes[name] for name in (*recipe.pipelines, *small_study.gains)
        },
        model=None,
        no_model="its kernel needs the training scans",
        patterns=None,
        skipped={"stress+pca+svm": "it needs <i>T1 images"},
        displacement=None,
        grey_matter=None,
    )

    text, figures = report_of(results, tmp_path)

    assert set(figures) == {"scores", "roc", "confusion", "contribution", "reliability"}
    for name in ("clusters.tsv", "patterns.tsv", "model.morphodx"):
        assert not (tmp_path / name).exists()
    for words in (
        f"The best of {len(recipe.pipelines)} is flattered",
        "Recipe <b>患者 $x^{$, ranked",
        "It needs <i>T1 images: stress+pca+svm",
        "3 splits with 25% held out",
        "Does kernel PCA beat PCA?",
        "No model was saved: its kernel needs the training scans.",
    ):
        assert words in text
    for words in ("Where:", "2015 paper", "-fold", "key slices", "displacement"):
        assert words not in text
