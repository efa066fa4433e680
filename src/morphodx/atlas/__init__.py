"""The template, the standard spaces and the names of regions."""

from morphodx.atlas.fit import MIN_TEMPLATE_FIT, recognise_space, template_fit
from morphodx.atlas.regions import Regions, regions_on
from morphodx.atlas.spaces import MNI, T88, TALAIRACH, Space, standard_grid, whole_brain_grid
from morphodx.atlas.template import Template, template_on

__all__ = [
    "MIN_TEMPLATE_FIT",
    "MNI",
    "T88",
    "TALAIRACH",
    "Regions",
    "Space",
    "Template",
    "recognise_space",
    "regions_on",
    "standard_grid",
    "template_fit",
    "template_on",
    "whole_brain_grid",
]
