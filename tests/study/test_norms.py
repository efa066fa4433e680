import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from scipy import stats

from morphodx.atlas import MNI
from morphodx.features.frame import make_frame
from morphodx.features.kinds import MapImages
from morphodx.image.smooth import gaussian
from morphodx.image.volume import Grid
from morphodx.preprocess.quality import Verdict
from morphodx.study.norms import Norms, NormsFinder
from morphodx.study.norms_fit import design_of, terms_of
from morphodx.study.norms_likeness import fit_likeness
from morphodx.study.scans import Prepared

# A slab through the hippocampi, with three different sides and steps.
SLAB = Grid((50, 5, 44), np.array([[3, 0, 0, -74], [0, 4, 0, -30], [0, 0, 3.2, -55], [0, 0, 0, 1]]))


@pytest.fixture(scope="module")
def frame():
    return make_frame(SLAB, MNI)


def person(frame, seed, age=70.0, loss=0.0, noise=0.01):
    """A simulated grey-matter map, which loses 0.5% a year, and `loss` in the left hippocampus."""
    rng = np.random.default_rng(seed)
    mm = SLAB.to_mm(np.moveaxis(np.indices(SLAB.shape), 0, -1))
    share = 1 - 0.005 * (age - 70) + 0.5 * gaussian(rng.normal(size=SLAB.shape), 1.5)
    share *= 1 - loss * (np.linalg.norm(mm - [-27, -21, -15], axis=-1) < 11)
    grey = (frame.template.grey * share + rng.normal(0, noise, SLAB.shape)).astype(np.float32)
    images = MapImages(frame, grey.clip(0, 1), str(seed), None, grey, False)
    verdict = Verdict("pass", None, rng.normal(0.9, 0.01))
    return Prepared(verdict, images=images, brain_fraction=float(grey.mean()))


def norms_of(frame, folder, ages, labels=None, again=()):
    names = [f"secret-{n}" for n in range(len(ages))]
    table = pd.DataFrame({"scan": names, "age": ages, "label": labels or "NC"})
    with NormsFinder(frame, folder) as finder:
        for n, row in enumerate(table.itertuples()):
            scan = person(frame, n, np.nan_to_num(row.age, nan=70), 0.4 * (row.label == "AD"))
            finder.add(row.scan, row.label, row.scan, finder.measure(scan))
        for n in again:
            finder.add(names[n], "NC", names[n], finder.measure(person(frame, 999, loss=0.9)))
        return finder.norms(SimpleNamespace(scans=table, control="NC"))


AGES = np.linspace(61.3, 83.7, 60)
LABELS = ["NC", "NC", "AD"] * 20


@pytest.fixture(scope="module")
def norms(frame, tmp_path_factory):
    return norms_of(frame, tmp_path_factory.mktemp("norms"), AGES, LABELS)


@pytest.mark.parametrize(("age", "sex"), [(81, "M"), (81, None), (np.nan, "F"), (np.nan, None)])
def test_the_interval_is_the_textbook_one_for_whichever_terms_are_known(rng, age, sex):
    ages, sexes = rng.uniform(60, 90, 30), rng.choice(["F", "M"], 30)
    y = 5 - 0.02 * ages + 0.3 * (sexes == "M") + rng.normal(0, 0.2, 30)
    design = design_of(np.ones(30, bool), ages, sexes, np.full(30, np.nan))

    got = design.controls.expect(design.sums(y[:, None]), terms_of(age, sex, np.nan))

    known = [True, np.isfinite(age), sex is not None]
    x, new = np.c_[np.ones(30), ages, sexes == "M"][:, known], np.array([1, age, sex == "M"])[known]
    slopes, (left,), *_ = np.linalg.lstsq(x, y)
    freedom = 30 - len(new)
    sd = np.sqrt(left / freedom * (1 + new @ np.linalg.inv(x.T @ x) @ new))
    assert (*got.centre, *got.sd, got.t) == pytest.approx(
        (new @ slopes, sd, stats.t.ppf(0.975, freedom))
    )


def test_no_one_sets_a_slope_alone(rng):
    ages = np.append(rng.normal(70, 2, 29), 25)
    design = design_of(np.ones(30, bool), ages, ["M"] + ["F"] * 29, np.full(30, np.nan))

    assert design.controls.terms == ("age",)
    assert 29 not in design.rows
    assert design.controls.ages[0] >= 60


def test_a_lifetime_gets_a_curve_and_equal_ages_get_no_slope():
    def terms(ages):
        return design_of(np.ones(60, bool), ages, [None] * 60, np.full(60, np.nan)).controls.terms

    assert terms(np.linspace(20, 90, 60)) == ("age", "age_squared")
    assert terms(np.full(60, 70.0)) == ()


def test_a_planted_loss_is_found_on_its_side(frame, norms):
    found = norms.compare(person(frame, 500, loss=0.4), 70, None)

    assert found.regions[0].name == "Left Hippocampus"
    assert found.regions[0].w < -found.regions[0].limit
    lowest = np.unravel_index(np.nanargmin(found.w_map.data), found.w_map.data.shape)
    assert np.linalg.norm(found.w_map.grid.to_mm(np.array(lowest)) - [-27, -21, -15]) < 11


def test_one_in_twenty_of_new_controls_lies_outside(frame, norms):
    found = [norms.compare(person(frame, 500 + n, age), age, None) for n, age in enumerate(AGES)]

    assert np.mean([r.is_outside for f in found for r in f.regions]) == pytest.approx(
        0.05, abs=0.02
    )
    assert np.nanstd([f.w_map.data for f in found]) == pytest.approx(1, abs=0.08)


def test_an_age_beyond_the_controls_is_not_extrapolated_to(frame, norms):
    scan = person(frame, 500)
    young, edge, unknown = (norms.compare(scan, age, None) for age in (25, 60, None))

    assert (young.control_ages, young.compared_at_age) == ((60, 85), 60)
    assert young.volumes == edge.volumes
    assert (unknown.terms, unknown.compared_at_age) == ((), None)
    assert (
        unknown.volumes[0].high / unknown.volumes[0].low
        > edge.volumes[0].high / edge.volumes[0].low
    )


@pytest.mark.parametrize(("people", "share"), [(12, 1 / 13), (79, 0.05)])
def test_the_stated_share_of_ordinary_scans_is_flagged(rng, people, share):
    flagged = []
    for _ in range(150):
        # Skewed and correlated, as no formula for a normal distribution would allow.
        values = rng.exponential(size=(people + 30, 3)) @ [[1, 1, 0], [0, 1, 0], [0, 0, 3]]
        signs = pd.DataFrame(values, columns=["fit", "tissue", "noise"])
        likeness = fit_likeness(dict(signs[:people]), np.full(people, np.nan))
        judged = [likeness.judge(row) for row in signs[people:].to_dict("records")]
        flagged += [each.is_unlike for each in judged]

    assert judged[0].flagged_share == pytest.approx(share)
    assert 0.5 * share < np.mean(flagged) < 1.2 * share


def test_noise_is_unlike_the_training_data_and_a_patient_is_not(frame, norms):
    noisy = norms.compare(person(frame, 500, noise=0.1), 70, None)
    patients = [norms.compare(person(frame, 500 + n, loss=0.4), 70, None) for n in range(20)]

    assert noisy.unlike_training
    assert "more fine detail" in noisy.why_unlike
    assert sum(each.unlike_training for each in patients) <= 3


def test_stored_norms_name_no_one_and_give_the_same_comparison(frame, norms):
    text = json.dumps(norms.summary(), allow_nan=False)
    restored, scan = Norms.restore(json.loads(text), norms.arrays()), person(frame, 500)

    assert "secret" not in text
    assert not {60, 40, 20} & {size for array in norms.arrays().values() for size in array.shape}
    ours, theirs = norms.compare(scan, 70, "F"), restored.compare(scan, 70, "F")
    assert (ours.regions, ours.likeness) == (theirs.regions, theirs.likeness)


def test_a_second_scan_of_a_person_changes_nothing(frame, norms, tmp_path):
    twice = norms_of(frame, tmp_path, AGES, LABELS, again=[0, 1])

    assert twice.summary() == norms.summary()
    np.testing.assert_array_equal(twice.arrays()["point_mean"], norms.arrays()["point_mean"])


@pytest.mark.parametrize(("patients", "is_judged"), [(0, False), (9, True)])
def test_nine_controls_leave_no_map(frame, tmp_path, patients, is_judged):
    few = norms_of(frame, tmp_path, AGES[: 9 + patients], ["NC"] * 9 + ["AD"] * patients)
    found = Norms.restore(few.summary(), {}).compare(person(frame, 500), 70, None)

    assert few.arrays() == {}
    assert (found.controls, found.w_map, found.likeness is not None) == (0, None, is_judged)


@pytest.mark.parametrize(
    ("shape", "first_mm"),
    [((80, 1, 70), (-80, -22, -60)), ((1, 95, 70), (-26, -110, -60)), ((9, 8, 7), (18, -20, 22))],
    ids=["coronal slice", "sagittal slice", "mostly white matter"],
)
def test_any_field_of_view_gives_norms(tmp_path, rng, shape, first_mm):
    frame = make_frame(Grid(shape, from_matvec(2 * np.eye(3), first_mm)), MNI)
    table = pd.DataFrame({"scan": list("abcdefghijkl")})
    with NormsFinder(frame, tmp_path) as finder:
        for name in table["scan"]:
            grey = (frame.template.grey * rng.normal(1, 0.1, shape)).astype(np.float32)
            images = MapImages(frame, grey, name, None, grey, True)
            scan = Prepared(Verdict("pass"), images=images, brain_fraction=float(grey.mean()))
            finder.add(name, "NC", name, finder.measure(scan))
        norms = finder.norms(SimpleNamespace(scans=table, control="NC"))
    found = norms.compare(scan, None, None)

    assert found.controls == 12
    assert abs(found.volumes[0].w) < 3
    assert np.isfinite(found.likeness.distance)


def test_missing_ages_and_unusable_scans_are_no_error(frame, tmp_path):
    ageless = norms_of(frame, tmp_path, np.full(12, np.nan))
    scan = person(frame, 500)
    broken = replace(scan.images, values=scan.images.values * np.nan)

    assert ageless.compare(scan, 70, "M").terms == ()
    assert ageless.compare(replace(scan, images=broken), 70, "M").volumes == ()
    assert ageless.compare(Prepared(Verdict("fail", "empty")), 70, "M").unlike_training is None


@pytest.mark.parametrize("value", [None, "x", -1, [], [[1]], {}, 1e300, [float("nan")], 10**400])
def test_any_altered_field_is_refused_or_harmless(frame, norms, value):
    scan, refused = person(frame, 500), 0
    for part in ("controls", "grey", "likeness"):
        for field in norms.summary()[part]:
            summary = norms.summary()
            summary[part][field] = value
            try:
                restored = Norms.restore(summary, norms.arrays())
            except ValueError:
                refused += 1
            else:
                restored.compare(scan, 70, None)
    assert refused >= 13


@pytest.mark.parametrize("extra", [0.5, True], ids=["fraction", "boolean"])
def test_a_grid_needs_whole_numbers_of_points(norms, extra):
    summary = norms.summary()
    first, *others = summary["grey"]["shape"]
    summary["grey"]["shape"] = [extra if extra is True else first + extra, *others]

    with pytest.raises(ValueError, match="'shape' must hold"):
        Norms.restore(summary, norms.arrays())


def test_altered_arrays_are_refused(norms):
    for name, array in norms.arrays().items():
        for bad in (np.append(array, 1), array * np.nan, array.astype(str), None):
            arrays = {k: v for k, v in (norms.arrays() | {name: bad}).items() if v is not None}
            with pytest.raises(ValueError, match=r"must|lacks"):
                Norms.restore(norms.summary(), arrays)
