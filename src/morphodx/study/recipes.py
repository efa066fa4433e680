"""Recipes: which pipelines to score, what to map, and the settings of their steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from morphodx.runtime.errors import MorphodxError, unknown_name
from morphodx.runtime.settings import Choice, Flag, Step
from morphodx.study.catalogue import (
    FINDINGS,
    check_estimators,
    step_names,
    steps_of_finding,
    steps_of_pipeline,
)
from morphodx.study.recipe_files import RecipeSource, read_recipe

DEFAULT_RECIPES = ("auto", "displacement", "grey-matter")
MAX_PIPELINES = 200

_KEYS = ("pipelines", "headline", "findings", "comparisons", "ranked")


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    pipelines: tuple[str, ...]
    headline: str
    findings: tuple[str, ...]
    comparisons: tuple[tuple[str, str], ...]  # each scored as the first minus the second
    ranked: bool
    steps: dict[str, Any]  # by name: a Step, or a user's estimator

    def chain(self, pipeline: str) -> tuple[Any, ...]:
        return tuple(self.steps[name] for name in step_names(pipeline))

    def summary(self) -> dict[str, Any]:
        """Return the recipe as its TOML file would hold it, with every setting spelt out."""
        tables = {name: step.settings for name, step in self.steps.items() if _settings(step)}
        return {key: getattr(self, key) for key in _KEYS} | tables


def load_recipes(
    sources: RecipeSource | Sequence[RecipeSource] = (),
    changes: Mapping[str, object] | None = None,
    estimators: Mapping[str, Any] | None = None,
) -> tuple[Recipe, ...]:
    """Return checked recipes, with the `changes` of `--set` and the user's own classifiers."""
    changes, estimators = dict(changes or {}), dict(estimators or {})
    check_estimators(estimators)
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    contents: dict[str, dict[str, Any]] = {}
    for name, content in map(read_recipe, listed or DEFAULT_RECIPES):  # type: ignore[arg-type]
        while contents.setdefault(name, content) != content:
            name += "'"

    outline = {key: changes.pop(key) for key in _KEYS if key in changes}
    if outline and len(contents) > 1:
        raise MorphodxError(f"To set {next(iter(outline))}, choose one recipe with --recipe.")
    recipes = [_parse(name, content, outline, estimators) for name, content in contents.items()]
    for name in estimators:
        if not any(name in recipe.steps for recipe in recipes):
            recipes = [_with_classifier(recipe, name, estimators[name]) for recipe in recipes]
    for key, value in changes.items():
        recipes = _with_setting(recipes, key, value)
    _refuse_twins(recipes)
    return tuple(recipes)


def unused_settings(recipes: Sequence[Recipe], findings: Iterable[str]) -> list[str]:
    """Say what a later recipe asked of a map that an earlier one has set."""
    sentences = []
    for finding in findings:
        first, *later = (recipe for recipe in recipes if finding in recipe.findings)
        for recipe in later:
            unused = [
                f"{name}.{key}"
                for name in (finding, FINDINGS[finding].feature)
                for key, value in recipe.steps[name].settings.items()
                if value != first.steps[name].settings[key]
            ]
            if unused:
                sentences.append(
                    f"The {finding} map follows the recipe {first.name}. The recipe {recipe.name} "
                    f"sets {', '.join(unused)} otherwise; to use that, give it first."
                )
    return sentences


def _parse(
    name: str, content: dict[str, Any], outline: dict[str, Any], estimators: dict[str, Any]
) -> Recipe:
    """`outline` holds the recipe's own keys, such as `pipelines`, that `--set` has replaced."""
    own = content | outline
    try:
        pipelines = _names("pipelines", own.get("pipelines", ()))
        findings = _names("findings", own.get("findings", ()))
        steps: dict[str, Any] = {}
        for pipeline in pipelines:
            steps |= steps_of_pipeline(pipeline, estimators)
        for finding in findings:
            steps |= steps_of_finding(finding)
        # A list that `--set` has replaced takes with it what was said of its members.
        replaced = {
            step
            for key in outline.keys() & {"pipelines", "findings"}
            for member in _names(key, content.get(key, ()))
            for step in (steps_of_finding(member) if key == "findings" else step_names(member))
        }
        for key in [key for key in content if key not in _KEYS]:
            if key in steps:
                steps[key] = _changed(key, steps[key], content[key])
            elif key not in replaced:
                raise unknown_name(
                    "key", key, [*_KEYS, *filter(lambda n: _settings(steps[n]), steps)]
                )
        if not 0 < len(pipelines) <= MAX_PIPELINES:
            raise MorphodxError(
                f'It needs 1 to {MAX_PIPELINES} pipelines, as in pipelines = ["grey+pca+svm"].'
            )
        if "pipelines" in outline:
            own["comparisons"] = outline.get("comparisons", ())
            if own.get("headline") not in pipelines:
                own["headline"] = outline.get("headline", pipelines[0])
        pipeline_name = Choice(pipelines)
        return Recipe(
            name,
            pipelines,
            pipeline_name.check("headline", own.get("headline", pipelines[0])),
            findings,
            _pairs(own.get("comparisons", ()), pipeline_name),
            Flag().check("ranked", own.get("ranked", False)),
            steps,
        )
    except MorphodxError as error:
        raise MorphodxError(f"In the recipe {name}: {error}") from error


def _names(key: str, value: object) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise MorphodxError(f"{key} must be a list of names in quotes; got {value!r}.")
    return tuple(dict.fromkeys(filter(None, ("".join(part.split()) for part in parts))))


def _pairs(value: object, pipeline_name: Choice) -> tuple[tuple[str, str], ...]:
    if isinstance(value, str):  # from `--set`, which gives one pair or none
        value = [_names("comparisons", value)] if value else []
    if not isinstance(value, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in value
    ):
        raise MorphodxError(f"comparisons must be a list of pairs of pipelines; got {value!r}.")
    check = pipeline_name.check
    return tuple((check("pipeline", a), check("pipeline", b)) for a, b in value)


def _settings(step: object) -> dict[str, Any]:
    return step.settings if isinstance(step, Step) else {}


def _changed(name: str, step: Any, table: object) -> Any:
    if not isinstance(table, Mapping):
        raise MorphodxError(f"{name} must be a table of settings, under [{name}]; got {table!r}.")
    for key in table:
        if key not in _settings(step):
            raise unknown_name(f"setting of {name}", key, _settings(step) or ["(it has none)"])
    return replace(step, **table) if table else step


def _with_classifier(recipe: Recipe, name: str, estimator: Any) -> Recipe:
    """Add a pipeline that is the headline with another classifier, and compare the two."""
    pipeline = "+".join([*step_names(recipe.headline)[:-1], name])
    return replace(
        recipe,
        pipelines=(*recipe.pipelines, pipeline),
        comparisons=(*recipe.comparisons, (pipeline, recipe.headline)),
        steps=recipe.steps | {name: estimator},
    )


def _with_setting(recipes: list[Recipe], key: str, value: object) -> list[Recipe]:
    """Change `step.setting` in every recipe that has it; a bare setting, in every step."""
    only, _, setting = key.rpartition(".")
    known = [
        (name, each) for r in recipes for name, step in r.steps.items() for each in _settings(step)
    ]
    targets = {name for name, each in known if each == setting and only in ("", name)}
    if not targets:
        raise unknown_name("setting", key, dict.fromkeys(map(".".join, known)))
    # `components` is a word in a feature and a count in a classifier: the value says which.
    steps = {name: step for r in recipes for name, step in r.steps.items() if name in targets}
    words = {name for name, step in steps.items() if isinstance(step.settings[setting], str)}
    targets = (words if str(value)[:1].isalpha() else targets - words) or targets
    return [
        replace(
            recipe,
            steps={
                name: _changed(name, step, {setting: value}) if name in targets else step
                for name, step in recipe.steps.items()
            },
        )
        for recipe in recipes
    ]


def _refuse_twins(recipes: list[Recipe]) -> None:
    first: dict[str, Recipe] = {}
    for recipe in recipes:
        for pipeline in recipe.pipelines:
            other = first.setdefault(pipeline, recipe)
            if other.chain(pipeline) != recipe.chain(pipeline):
                raise MorphodxError(
                    f"The recipes {other.name} and {recipe.name} both have {pipeline}, with "
                    "different settings. Run them apart: one seed gives them the same folds."
                )
