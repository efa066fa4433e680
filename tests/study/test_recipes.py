import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from morphodx import MorphodxError
from morphodx.study.recipe_files import BUILT_IN
from morphodx.study.recipes import load_recipes, unused_settings

MINE = 'pipelines = ["grey+pca+svm", "grey+kpca+tsvm"]\n[grey]\nfwhm_mm = 6\n'


def from_text(tmp_path, text, **options):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    return load_recipes(tmp_path / "mine.toml", **options)[0]


def test_the_built_in_recipes_run_together_and_survive_their_own_summary():
    for recipe in load_recipes(list(BUILT_IN)):
        tables = {
            key: {k: v for k, v in value.items() if v is not None}
            if isinstance(value, dict)
            else value
            for key, value in recipe.summary().items()
        }
        assert load_recipes(tables)[0].steps == recipe.steps


@pytest.mark.parametrize("text", [MINE, "\ufeff" + MINE.replace("\n", "\r\n")])
def test_a_file_sets_its_steps_and_its_first_pipeline_leads(tmp_path, text):
    recipe = from_text(tmp_path, text)
    assert (recipe.name, recipe.headline, recipe.steps["grey"].fwhm_mm) == (
        "mine",
        "grey+pca+svm",
        6,
    )


def test_a_bare_setting_reaches_every_step_and_a_full_one_only_its_own():
    *_, grey = load_recipes(changes={"variance": "0.9", "kpca.variance": 0.8})
    assert [grey.steps[name].variance for name in ("pca", "kpca", "kpca-poly")] == [0.9, 0.8, 0.9]


def test_set_can_replace_the_pipelines_of_one_recipe():
    (recipe,) = load_recipes("grey-matter", {"pipelines": "grey+pca+tsvm, grey+pca+svm"})
    assert (recipe.headline, recipe.comparisons) == ("grey+pca+tsvm", ())


def test_an_estimator_joins_the_headline_unless_a_recipe_places_it():
    (added,) = load_recipes("grey-matter", estimators={"mine": SVC()})
    (placed,) = load_recipes({"pipelines": ["grey+welch+mine"]}, estimators={"mine": SVC()})
    assert (added.pipelines[-1], placed.pipelines) == ("grey+kpca+mine", ("grey+welch+mine",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs 1 to 200 pipelines"),
        ("pipelines = [", "not valid TOML"),
        (MINE + "fwhm_mm\xa0= 6", r"That line is 'fwhm_mm\\xa0= 6'.*plain spaces"),
        ("```toml\n" + MINE, "That line is '```toml'"),
        ("pipelines = [1]", "list of names"),
        ('pipelines = ["grey"]', "as in grey\\+pca\\+svm"),
        ('pipelines = ["gray+svm"]', "feature 'gray'. Choose from: .*grey"),
        ('pipelines = ["grey+svm+pca"]', "transform 'svm'. Choose from: .*kpca"),
        ('pipeline = ["grey+svm"]', "key 'pipeline'. Choose from: pipelines"),
        ('headline = "x"\n' + MINE, "headline 'x'. Choose from: grey"),
        ('findings = ["maps"]\n' + MINE, "Choose from: points, voxel-test"),
        (MINE + "fwhm = 3", "Choose from: .*fwhm_mm"),
        (MINE + 'slices = "some"', "Choose from: temporal, all"),
        (MINE + "[welch]", "key 'welch'"),
        ("#" * 100_001, "limit"),
    ],
    ids=range(15),
)
def test_a_mistake_in_a_file_names_what_is_valid(tmp_path, text, message):
    with pytest.raises(MorphodxError, match=message):
        from_text(tmp_path, text)


def test_one_name_cannot_stand_for_two_pipelines():
    other = {"pipelines": ["grey+kpca+svm-rbf"], "grey": {"fwhm_mm": 4}}
    with pytest.raises(MorphodxError, match="different settings"):
        load_recipes(["grey-matter", other])


WORDS = st.sampled_from(
    [
        "pipelines",
        "headline",
        "findings",
        "comparisons",
        "ranked",
        "grey",
        "fwhm_mm",
        "grey+svm",
        "",
    ]
)
VALUES = st.recursive(
    WORDS | st.floats() | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
)


@given(st.dictionaries(WORDS, VALUES), st.dictionaries(WORDS, VALUES, max_size=1))
def test_any_content_gives_a_sound_recipe_or_a_plain_error(content, changes):
    with contextlib.suppress(MorphodxError):
        (recipe,) = load_recipes({"pipelines": ["grey+svm"]} | content, changes)
        assert recipe.headline in recipe.pipelines
        assert 0 <= recipe.steps["grey"].fwhm_mm < 100


@pytest.mark.parametrize("changes", [{"ranked": "true"}, {"pipelines": "grey+pca+svm"}])
def test_a_mistyped_table_is_refused_whatever_is_set(changes):
    with pytest.raises(MorphodxError, match="gray"):
        load_recipes({"pipelines": ["grey+svm"], "gray": {"fwhm_mm": 4}}, changes)


def test_a_comparison_can_be_set_as_text():
    (recipe,) = load_recipes("grey-matter", {"comparisons": "grey+pca+svm-rbf,grey+pca+adaboost"})
    assert recipe.comparisons == (("grey+pca+svm-rbf", "grey+pca+adaboost"),)


def test_settings_that_a_map_does_not_use_are_named():
    (sentence,) = unused_settings(load_recipes(["displacement", "proposals"]), ["points"])
    assert "proposals sets points.threshold_mm" in sentence
    assert not unused_settings(load_recipes(), ["points", "voxel-test"])


@pytest.mark.parametrize(
    ("value", "expected"), [("cartesian", ("cartesian", None)), ("20", ("polar", 20))]
)
def test_a_setting_with_two_meanings_goes_where_its_value_fits(value, expected):
    (recipe,) = load_recipes("displacement", {"components": value})
    assert (recipe.steps["displacement"].components, recipe.steps["svm"].components) == expected
