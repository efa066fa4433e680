"""What Zhang and Wang (2015) report, to print beside a study's own figures."""

from morphodx.study.results import Results

METRICS = ("accuracy", "sensitivity", "specificity", "precision")
# Their Table 5, in percent, under the name of our pipeline with the same classifier.
SCORES = {
    "displacement+pca+svm": (88.27, 84.93, 89.21, 69.30),
    "displacement+pca+gepsvm": (91.52, 88.93, 92.27, 76.66),
    "displacement+pca+tsvm": (92.75, 90.56, 93.37, 79.61),
}
SPAN_MM = 90


def field_of_view_mm(results: Results) -> float:
    """Return the scans' extent where they are thinnest."""
    grid = results.frame.grid
    return float((grid.spacing_mm * grid.shape).min())
