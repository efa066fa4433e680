import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

from morphodx.atlas import MNI, regions_on, whole_brain_grid
from morphodx.cohort import Cohort
from morphodx.evaluation import Samples, make_folds
from morphodx.evaluation.source import ArrayColumns
from morphodx.features.frame import make_frame
from morphodx.features.lattice import Lattice
from morphodx.features.plan import Part, Plan
from morphodx.runtime.errors import Unavailable
from morphodx.runtime.workers import Workers
from morphodx.study import patterns as module
from morphodx.study.patterns import find_patterns
from morphodx.study.patterns_folds import FoldPatterns

CLASSES = {2: ("NC", "AD"), 3: ("NC", "MCI", "AD")}


def samples_of(count, classes=2, **more):
    return Samples(np.arange(count) % classes, np.arange(count), CLASSES[classes], **more)


def two_columns(score):
    return np.column_stack([-score, score])


def spread_within(features, samples):
    design = np.eye(len(samples.classes))[samples.labels]
    if samples.confounds is not None:
        design = np.hstack([design, samples.confounds])
    left = features - LinearRegression().fit(design, features).predict(design)
    return np.sqrt(np.square(left).sum(axis=0) / (len(features) - design.shape[1]))


def pattern_of_all(features, scores, samples, compared=(1,)):
    everyone = np.arange(len(features))
    return FoldPatterns.of([(everyone, scores)], samples, compared)(features)[:, 0]


def test_a_suppressor_has_weight_and_no_pattern(rng):
    samples = samples_of(4000)
    distractor, noise = rng.normal(size=4000), 0.3 * rng.normal(size=(4000, 2))
    features = np.column_stack([samples.labels + distractor, distractor]) + noise
    model = LinearDiscriminantAnalysis().fit(features, samples.labels)

    ((signal, suppressor),) = pattern_of_all(
        features, two_columns(model.decision_function(features)), samples
    )

    assert model.coef_[0, 1] / model.coef_[0, 0] < -0.85
    assert signal == pytest.approx(1 / np.hypot(1, 0.3), abs=0.08)
    assert abs(suppressor) < 0.08


def test_the_pattern_is_the_covariance_times_the_weights(rng):
    samples = samples_of(60)
    features = rng.normal(size=(60, 7)) @ rng.normal(size=(7, 7)) + samples.labels[:, None] + 50
    weights = rng.normal(size=7)
    score = features @ weights
    step = score[samples.labels == 1].mean() - score[samples.labels == 0].mean()
    expected = np.cov(features.T) @ weights / score.var(ddof=1) * step

    for scale, offset in ((1, 0), (-30, 4)):
        (found,) = pattern_of_all(features, two_columns(scale * score + offset), samples)
        np.testing.assert_allclose(found, expected / spread_within(features, samples))


def test_three_classes_regress_on_both_scores_and_survive_a_single_axis(rng):
    samples = samples_of(90, 3)
    labels = samples.labels
    features = rng.normal(size=(90, 5)) + 2 * rng.normal(size=(3, 5))[labels]
    planes = features @ rng.normal(size=(5, 3))

    for scores in (planes, planes[:, :1] * [0, 1, 2]):
        contrasts = scores[:, 1:] - scores[:, :1]
        fitted = LinearRegression().fit(contrasts, features).predict(contrasts)
        expected = [fitted[labels == c].mean(0) - fitted[labels == 0].mean(0) for c in (2, 1)]
        np.testing.assert_allclose(
            pattern_of_all(features, scores, samples, (2, 1)),
            expected / spread_within(features, samples),
            atol=1e-8,
        )


def test_confounds_are_removed_as_fitted_on_the_training_controls(rng):
    labels = samples_of(400).labels
    age = (70 + 8 * labels + 6 * rng.normal(size=400))[:, None]
    samples = samples_of(400, confounds=age)
    features = rng.normal(size=(400, 2)) + np.column_stack([-labels, -0.2 * age])
    train = np.arange(300)
    controls = train[labels[train] == 0]
    adjusted = features - LinearRegression().fit(age[controls], features[controls]).predict(age)
    score = (labels + 0.3 * rng.normal(size=400))[train]
    step = score[labels[train] == 1].mean() - score[controls].mean()
    slopes = LinearRegression().fit(score[:, None], adjusted[train]).coef_[:, 0]
    kept = [(train, two_columns(score))]

    ((found,),) = FoldPatterns.of(kept, samples, [1])(features)
    ((plain,),) = FoldPatterns.of(kept, replace(samples, confounds=None), [1])(features)

    np.testing.assert_allclose(found, slopes * step / spread_within(features, samples))
    assert max(found[0], plain[1]) < -0.5
    assert abs(found[1]) < 0.3


def test_a_constant_feature_has_no_pattern(rng):
    samples = samples_of(30)
    features = np.tile(np.float32([0, 0.1, 1e6]), (30, 1))

    assert not pattern_of_all(features, two_columns(rng.normal(size=30)), samples).any()


@pytest.fixture(scope="module")
def brain():
    frame = make_frame(whole_brain_grid(6.0), MNI)
    lattice = Lattice(frame.grid, frame.template.brain)
    atlas = regions_on(frame.grid, MNI)
    names = (atlas.table["side"] + " " + atlas.table["region"]).reindex(atlas.index[lattice.mask])
    return SimpleNamespace(frame=frame, lattice=lattice, names=names.to_numpy(), size=len(names))


def study(brain, features, samples, *, name="grey matter", scale=1, jobs=1):
    """Fit the nearest class mean in each fold. Three columns that are no voxels come first."""
    kept = []
    for fold in make_folds(samples, 5, 2).fold:
        for train in (np.flatnonzero(fold != k) for k in range(5)):
            rows, labels = features[train] - features[train].mean(axis=0), samples.labels[train]
            means = np.array([rows[labels == c].mean(axis=0) for c in range(len(samples.classes))])
            kept.append((train, scale * rows @ means.T))
    sizes = np.array([3 + brain.size])
    parts = (Part("table", slice(0, 3), None), Part(name, slice(3, sizes[0]), brain.lattice))
    table = pd.DataFrame({"label": np.array(samples.classes)[samples.labels]})
    return find_patterns(
        Plan(None, 1, sizes, parts=parts),
        [ArrayColumns(np.hstack([features[:, :3], features]), sizes)],
        SimpleNamespace(train_scores=kept),
        samples,
        Cohort(table, samples.classes, "", "diagnosis"),
        brain.frame,
        Workers(jobs),
    )


def test_planted_effects_come_back_by_class_place_side_and_size(brain, rng):
    samples = samples_of(150, 3)
    features = rng.normal(size=(150, brain.size))
    features[np.ix_(samples.labels == 2, brain.names == "left Thalamus")] -= 2
    features[np.ix_(samples.labels == 1, brain.names == "right Putamen")] += 2

    found = study(brain, features, samples)

    patients, middle = (found.regions_of(each).iloc[0] for each in found.maps)
    assert tuple(patients[["contrast", "region", "side"]]) == ("AD vs NC", "Thalamus", "left")
    assert tuple(middle[["contrast", "region", "side"]]) == ("MCI vs NC", "Putamen", "right")
    assert (patients.pattern_sd, middle.pattern_sd) == pytest.approx((-2, 2), abs=0.2)
    assert patients.fold_low < patients.pattern_sd < patients.fold_high
    assert patients.same_sign == 1
    images = found.images()
    assert list(images) == [
        *("pattern_grey_matter", "pattern_grey_matter_same_sign"),
        *("pattern_grey_matter_contrast2", "pattern_grey_matter_same_sign_contrast2"),
    ]
    image = images["pattern_grey_matter"]
    assert (image.grid.to_mm(np.argwhere(image.data < -1.5))[:, 0] < 0).all()
    assert not image.data[~brain.lattice.mask].any()
    assert found.maps[0].agreement > found.agreement_of_noise["AD"]


def test_noise_agrees_across_folds_as_much_as_the_yardstick_says(brain, rng):
    found = study(brain, rng.normal(size=(60, brain.size)), samples_of(60))

    (summary,) = json.loads(json.dumps(found.summary(), allow_nan=False))["maps"]
    assert summary["agreement"] > 0.7
    assert summary["agreement"] == pytest.approx(summary["agreement_of_noise"], abs=0.02)


def test_strips_jobs_and_a_second_cohort_change_nothing(brain, rng, monkeypatch):
    features = rng.normal(size=(50, brain.size))
    whole = study(brain, features[:40], samples_of(40))
    features[40:] *= 100
    monkeypatch.setattr(module, "_STRIP_VALUES", 50 * 997)

    cut = study(brain, features, samples_of(40), jobs=2)

    np.testing.assert_allclose(cut.maps[0].mean.data, whole.maps[0].mean.data, atol=1e-6)
    pd.testing.assert_frame_equal(cut.regions, whole.regions)
    assert cut.maps[0].agreement == pytest.approx(whole.maps[0].agreement)


def test_ventricles_have_a_row_for_fluid_and_none_for_grey_matter(brain, rng):
    features = rng.normal(size=(20, brain.size))

    for name, expected in (("grey matter", False), ("fluid", True)):
        regions = study(brain, features, samples_of(20), name=name).regions["region"]
        assert regions.str.endswith("Ventricle").any() == expected


def test_no_pattern_without_voxels_or_scores(brain, rng):
    features, sizes = rng.normal(size=(20, brain.size)), np.array([brain.size])
    voxels = Plan(None, 1, sizes, parts=(Part("fluid", slice(0, brain.size), brain.lattice),))

    with pytest.raises(Unavailable, match="same score"):
        study(brain, features, samples_of(20), scale=0)
    for plan, reason in ((Plan(None, 1, sizes), "no map"), (voxels, "no scores")):
        with pytest.raises(Unavailable, match=reason):
            find_patterns(
                plan, [], SimpleNamespace(train_scores=None), None, None, None, Workers(1)
            )
