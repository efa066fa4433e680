from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from morphodx.evaluation import ArrayColumns, Chain, evaluate, make_folds, make_pipelines
from morphodx.evaluation.classifiers import CLASSIFIERS
from morphodx.evaluation.transforms import Transform
from morphodx.runtime.settings import discover
from morphodx.runtime.workers import Workers

NAMES = [
    *(f"x+{name}+svm" for name in discover("morphodx.evaluation.transforms") if name != "clusters"),
    "x+svm",
    "x+info-gain+clusters+svm",
    "x+eigenbrain+welch+svm",
    "x+pca+info-gain+svm",
    "x+undersample+standardise+pearson+clusters+standardise+kpca+svm",
]


def run(cohort, pipelines, jobs=1):
    return evaluate(cohort.samples, make_folds(cohort.samples, 4, 1), pipelines, Workers(jobs))


@pytest.mark.parametrize("people", [(20, 12), (14, 12, 10)])
def test_every_transform_finds_a_clear_difference_with_any_number_of_jobs(simulate, build, people):
    cohort = simulate(people, effect=1.5, width=100)

    one, many = (run(cohort, build.pipelines(cohort.source, *NAMES), jobs) for jobs in (1, 3))

    for name, outcome in one.items():
        assert outcome.metrics["balanced_accuracy"].mean > 0.9, name
        assert (outcome.contribution is not None) == ("pca" in name)
        np.testing.assert_array_equal(outcome.scores, many[name].scores)
    curve = one["x+kpca+svm"].contribution
    assert (np.diff(curve) >= 0).all()
    assert curve[-1] == 1


def test_no_transform_learns_from_the_test_scans(simulate, build):
    cohort = simulate((14, 12, 10))
    split = make_folds(cohort.samples, 4).split(cohort.samples, 0, 0)
    changed = [block.values.copy() for block in cohort.source.blocks]
    for values in changed:
        values[split.test[1:]] = 3 * values[split.test[1:], ::-1]
    sizes = cohort.source.group_sizes
    other = replace(cohort.source, blocks=[ArrayColumns(values, sizes) for values in changed])

    before, after = (
        np.array([each.predict(split).scores for each in build.pipelines(source, *NAMES)])
        for source in (cohort.source, other)
    )

    np.testing.assert_allclose(before[:, 0], after[:, 0], atol=1e-9)
    assert (before[:, 1] != after[:, 1]).all()


def test_features_that_are_the_same_in_everyone_give_exactly_chance(simulate, build):
    cohort = simulate()
    source = build.source(np.full((44, 120), 0.3), positions_mm=cohort.source.positions_mm)

    for outcome in run(cohort, build.pipelines(source, *NAMES, "x+gepsvm", "x+tsvm")).values():
        assert outcome.metrics["auc"].ci95 == (0.5, 0.5)
        assert outcome.metrics["balanced_accuracy"].ci95 == (0.5, 0.5)


def test_constant_columns_and_duplicate_rows_do_no_harm(simulate, build, rng):
    cohort = simulate()
    labels = cohort.samples.labels
    values = rng.normal(size=(44, 600)) + 2 * labels[:, None]
    values[:, :100], values[:, 100:200] = 0.1, 1e-38 * values[:, 100:200]
    values[:, 200], values[:, 201] = labels, np.arange(44) == 0
    values[np.flatnonzero(labels == 0)[-12:]] = values[labels == 0][1]
    source = build.source(values, positions_mm=np.indices((6, 10, 10)).reshape(3, -1).T * 2.0)

    for name, outcome in run(cohort, build.pipelines(source, *NAMES)).items():
        assert outcome.metrics["auc"].mean > 0.9, name


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("x+clusters+svm", {}, "must follow a selector"),
        ("x+pca+welch+clusters+svm", {}, "follows a step that gives components"),
        ("x+welch+undersample+svm", {}, "straight after the feature"),
        ("x+welch+clusters+svm", {"positions_mm": None}, "columns are voxels"),
        ("x+undersample+svm", {"positions_mm": None}, "columns are voxels"),
        ("x+svm", {"blocks": [ArrayColumns(np.full((44, 4), np.nan), np.ones(4, int))]}, "finite"),
        ("x+svm", {"blocks": [ArrayColumns(np.zeros((44, 0)), np.zeros(4, int))]}, "no values"),
    ],
)
def test_a_chain_that_cannot_run_is_skipped_with_the_reason(simulate, build, name, change, reason):
    source = simulate().source
    chains = {
        "bad": build.chain(replace(source, **change), name),
        "good": build.chain(source, "x+svm"),
    }

    pipelines, skipped = make_pipelines(chains, Workers(1))

    assert [pipeline.name for pipeline in pipelines] == ["good"]
    assert reason in skipped["bad"]


def test_chains_that_start_alike_share_the_work(simulate):
    @dataclass(frozen=True)
    class Counted(Transform):
        calls: list = field(compare=False)

        def apply(self, features):
            self.calls.append(features.split.seed)
            return features

    cohort, calls = simulate(), []
    chains = {
        name: Chain(cohort.source, (Counted(calls),), CLASSIFIERS[name]) for name in ("svm", "tsvm")
    }

    run(cohort, make_pipelines(chains, Workers(1))[0])

    assert len(calls) == len(set(calls)) == 4 * (1 + 3)


def test_principal_components_never_read_the_columns(simulate, build, monkeypatch):
    cohort = simulate(effect=1.0)
    monkeypatch.setattr(ArrayColumns, "read", lambda *_: pytest.fail("The columns were read."))
    names = "x+svm", "x+pca+svm", "x+kpca+svm", "x+eigenbrain+welch+svm"

    for outcome in run(cohort, build.pipelines(cohort.source, *names)).values():
        assert outcome.metrics["auc"].mean > 0.9
