"""Which pipelines a table or a figure shows, and in what order."""

from dataclasses import dataclass
from itertools import chain, zip_longest

from morphodx.report.words import is_baseline
from morphodx.study.results import Results

METRIC = "balanced_accuracy"
_FEATURED = 6  # as many as there are colours


@dataclass(frozen=True)
class Group:
    title: str
    pipelines: list[str]
    ranked: bool = False


def groups(results: Results) -> list[Group]:
    """Return the pipelines that ran: by recipe, then those of no recipe, then the baselines."""
    found = []
    for recipe in results.settings.recipes:
        names = [name for name in recipe.pipelines if name in results.outcomes]
        if recipe.ranked:
            names.sort(key=lambda name: -results.outcomes[name].metrics[METRIC].mean)
        found.append(Group(f"Recipe {recipe.name}", names, recipe.ranked))
    in_recipes = {name for group in found for name in group.pipelines}
    others = [name for name in results.outcomes if name not in in_recipes]
    found.append(Group("Other pipelines", [name for name in others if not is_baseline(name)]))
    found.append(Group("Baselines", baselines(results)))
    return [group for group in found if group.pipelines]


def baselines(results: Results) -> list[str]:
    return [name for name in results.outcomes if is_baseline(name)]


def headlines(results: Results) -> list[str]:
    """Return the study's headline, then each other recipe's."""
    names = [results.headline, *(recipe.headline for recipe in results.settings.recipes)]
    return [name for name in dict.fromkeys(names) if name in results.outcomes]


def featured(results: Results) -> list[str]:
    """Return the headlines and the first few others of each recipe. No score has a say."""
    in_turn = chain(*zip_longest(*(recipe.pipelines for recipe in results.settings.recipes)))
    names = dict.fromkeys([*headlines(results), *in_turn, *results.outcomes])
    ran = [name for name in names if name in results.outcomes and not is_baseline(name)]
    return [name for name in results.outcomes if name in ran[:_FEATURED]]
