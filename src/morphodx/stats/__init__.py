"""Group tests, multiple comparisons and clusters."""

from morphodx.stats.clusters import label_clusters
from morphodx.stats.design import Design
from morphodx.stats.group_test import GroupTest, two_sample, two_sample_by_strips

__all__ = ["Design", "GroupTest", "label_clusters", "two_sample", "two_sample_by_strips"]
