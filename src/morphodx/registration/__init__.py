"""Rigid and level-set registration of 2D and 3D arrays, and the algebra of displacement fields.

Positions and fields are in mm along the array axes, with the origin at voxel 0.
"""

from morphodx.registration.fields import (
    apply_matrix,
    compose,
    invert,
    jacobian_determinant,
    matrix_field,
    warp,
)
from morphodx.registration.level_set_motion import level_set
from morphodx.registration.linear import rigid

__all__ = [
    "apply_matrix",
    "compose",
    "invert",
    "jacobian_determinant",
    "level_set",
    "matrix_field",
    "rigid",
    "warp",
]
