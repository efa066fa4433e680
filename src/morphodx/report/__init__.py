"""Figures, pages and tables, from results alone."""

from morphodx.report.figures.pair import pair_figure
from morphodx.report.study import write_study
from morphodx.report.verdict import answer

__all__ = ["answer", "pair_figure", "write_study"]
