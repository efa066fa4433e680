"""Figures, pages and tables, from results alone.

Names are imported on first use, so that the gallery loads without matplotlib or the study.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from morphodx.report.figures.pair import pair_figure
    from morphodx.report.files import STUDY_FILES
    from morphodx.report.study import draw_figures, write_study
    from morphodx.report.verdict import answer

__all__ = ["STUDY_FILES", "answer", "draw_figures", "pair_figure", "write_study"]

_MODULES = {
    "STUDY_FILES": "files",
    "answer": "verdict",
    "draw_figures": "study",
    "pair_figure": "figures.pair",
    "write_study": "study",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
