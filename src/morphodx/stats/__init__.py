"""Group tests and multiple comparisons."""

from morphodx.stats.group_test import GroupTest, two_sample

__all__ = ["GroupTest", "two_sample"]
