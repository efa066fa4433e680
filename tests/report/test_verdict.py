from dataclasses import replace

import pytest

from morphodx.cohort import Exclusion
from morphodx.evaluation import Estimate
from morphodx.report import answer
from morphodx.report.verdict import paragraphs


def with_score(results, mean, low, high):
    outcome = results.outcomes[results.headline]
    metrics = outcome.metrics | {"balanced_accuracy": Estimate(mean, 0.01, (low, high))}
    outcomes = results.outcomes | {results.headline: replace(outcome, metrics=metrics)}
    return replace(results, outcomes=outcomes)


def with_regions(results, regions):
    return replace(results, displacement=replace(results.displacement, regions=regions))


def test_an_interval_above_chance_is_called_better_than_chance(small_study):
    text = answer(with_score(small_study, 0.7, 0.55, 0.812))

    assert "70.0% (95% interval 55.0% to 81.2%), which is better than chance (50%)" in text
    assert text.startswith("In 24 simulated people")


@pytest.mark.parametrize("score", [(0.7, 0.5, 0.9), (0.3, 0.2, 0.4)])
def test_any_other_interval_claims_nothing(small_study, score):
    text = paragraphs(with_score(small_study, *score))["lead"]

    assert "was not shown to tell" in text
    assert "better than chance" not in text


@pytest.mark.parametrize(
    ("interval", "verb"),
    [
        ((0.01, 0.3), "beat"),
        ((0.0, 0.3), "was not shown to beat"),
        ((-0.3, -0.01), "did worse than"),
    ],
)
def test_a_baseline_is_judged_by_the_interval_of_the_gain(small_study, interval, verb):
    gain = {"balanced_accuracy": Estimate(sum(interval) / 2, 0.0, interval)}

    text = answer(replace(small_study, gains={"baseline:brain-volume": gain}))

    assert f"the model {verb} brain volume alone" in text


def test_a_baseline_that_is_ahead_with_a_lower_score_is_said_to_count_as_chance(small_study):
    name, gain = "baseline:brain-volume", {"balanced_accuracy": Estimate(-0.2, 0, (-0.3, -0.1))}
    results = with_score(replace(small_study, headline=name, gains={name: gain}), 0.25, 0.1, 0.4)
    results = replace(results, headline=small_study.headline)

    assert "worse than brain volume alone (25.0%, which counts as chance)" in answer(
        with_score(results, 0.3, 0.2, 0.4)
    )
    assert "brain volume alone (25.0%)." in answer(with_score(results, 0.2, 0.1, 0.4))


def test_only_significant_regions_are_named(small_study):
    regions = small_study.displacement.regions.head(2).assign(
        region=["Hippocampus", "Insula"],
        side="left",
        volume_change_percent=-12.3,
        direction="smaller",
        significant=[True, False],
    )

    assert "1 region: the left hippocampus (12% smaller)." in answer(
        with_regions(small_study, regions)
    )
    tuber = with_regions(small_study, regions.assign(region="Tuber"))
    assert "the left tuber of the cerebellum" in answer(tuber)
    assert "No region differed" in answer(
        with_regions(small_study, regions.assign(significant=False))
    )


def test_no_test_is_not_reported_as_no_difference(small_study):
    text = answer(with_regions(small_study, small_study.displacement.regions.head(0)))

    assert "too few people or regions to test" in text


def test_each_recipe_has_its_say(small_study):
    grey = small_study.settings.recipes[-1].headline
    score = small_study.outcomes[grey].metrics["balanced_accuracy"].mean

    assert f"{score:.1%} (grey-matter)" in answer(small_study)
    alone = answer(replace(small_study, headline=grey, displacement=None))
    assert alone.startswith("In 24 simulated people, grey matter ")
    assert "By displacement" not in alone


def test_the_winner_of_a_ranking_is_named_with_a_warning(small_study):
    recipe = replace(small_study.settings.recipes[1], ranked=True)
    settings = replace(small_study.settings, recipes=(recipe,))
    results = replace(small_study, settings=settings, headline=recipe.headline)

    assert "came first" not in answer(with_score(results, 1.01, 0.9, 1.1))
    assert "the best of many is flattered" in answer(with_score(results, 0, 0, 0.1))
    alone = {name: results.outcomes[name] for name in ("auto", recipe.pipelines[0])}
    assert "came first" not in answer(replace(results, headline="auto", outcomes=alone, gains={}))


def test_an_uncorrected_map_is_called_that(small_study):
    found = small_study.grey_matter
    found = replace(
        found,
        step=replace(found.step, correction="none"),
        contrasts=(replace(found.main, thresholded=found.main.t),),
    )

    assert "not corrected" in answer(replace(small_study, grey_matter=found))


def test_failed_scans_are_counted_apart_from_rows_not_selected(small_study):
    excluded = tuple(Exclusion(f"p{i}", f"p{i}.nii", "a reason") for i in range(3))
    qc = small_study.qc.copy()
    qc.loc[0, "qc"] = "fail"

    text = answer(
        replace(small_study, qc=qc, cohort=replace(small_study.cohort, excluded=excluded))
    )

    assert "1 scan that failed quality control and 2 records" in text


def test_the_answer_says_why_no_model_was_saved(small_study):
    assert "No model" not in answer(small_study)
    assert "No model was saved: why." in answer(replace(small_study, model=None, no_model="why"))


def test_the_answer_ends_with_any_cautions(small_study):
    assert answer(replace(small_study, cautions=["Mind the gap."])).endswith("\nMind the gap.")
