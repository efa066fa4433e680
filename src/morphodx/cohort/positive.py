"""Which class is the positive one, and which are the controls."""

from collections.abc import Mapping

from morphodx.cohort.values import name_key, number, text_key, value_key
from morphodx.runtime.errors import unknown_name

# The usual names, from health to dementia. An empty stage stands for all other names.
_STAGES = (
    "nc cn hc nl ctl ctrl control controls healthy healthycontrol healthycontrols normal "
    "normalcontrol cognitivelynormal cu nondemented nodementia none",
    "",
    "smc scd",
    "emci smci",
    "mci",
    "lmci pmci converted",
    "ad addementia alzheimer alzheimers alzheimersdisease dementia demented",
)
_CONTROL, _UNKNOWN = 0, 1
_STAGE_BY_NAME = {name: stage for stage, names in enumerate(_STAGES) for name in names.split()}


def order_classes(people: Mapping[str, int], positive: str | None) -> tuple[tuple[str, ...], str]:
    """Return the classes, controls first and the positive one last, and why it is positive."""
    names = sorted(people, key=lambda name: (_stage(name), number(name) or 0, text_key(name)))
    chosen, reason = _usual(names, people) if positive is None else _asked(names, positive)
    return (*(name for name in names if name != chosen), chosen), reason


def control_and_patient(classes: tuple[str, ...]) -> tuple[str, str]:
    """Return the two of the ordered classes that regions and maps compare.

    Controls stay controls when --positive names them, or atrophy would be reported as growth.
    """
    if _stage(classes[-1]) < _stage(classes[0]):
        return classes[-1], classes[-2]
    return classes[0], classes[-1]


def _stage(name: str) -> int:
    return _STAGE_BY_NAME.get(name_key(name), _UNKNOWN)


def _asked(names: list[str], positive: str) -> tuple[str, str]:
    for name in names:
        if value_key(name) == value_key(positive):
            return name, "--positive names it"
    raise unknown_name("--positive class", positive, names)


def _usual(names: list[str], people: Mapping[str, int]) -> tuple[str, str]:
    if _stage(names[-1]) > _UNKNOWN:
        return names[-1], "it is a usual name for patients"
    candidates = [name for name in names if _stage(name) != _CONTROL] or names
    if len(candidates) == 1:
        return candidates[0], f"{names[0]} is a usual name for controls"
    fewest = min(people[name] for name in candidates)
    rarest = [name for name in candidates if people[name] == fewest]
    if len(rarest) > 1:
        return rarest[0], "it is the first by name of classes that are equally rare"
    return rarest[0], "it is the rarer class"
