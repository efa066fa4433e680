"""Figures. Those of a section of the report are drawn by the module that has its name."""
