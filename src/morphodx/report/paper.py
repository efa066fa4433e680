"""What the papers of 2015 and 2021 report, to print beside a study's own figures."""

from morphodx.study.results import Results

METRICS = ("accuracy", "sensitivity", "specificity", "precision")
# Their Table 5, in percent, under the name of our pipeline with the same classifier.
SCORES = {
    "displacement+pca+svm": (88.27, 84.93, 89.21, 69.30),
    "displacement+pca+gepsvm": (91.52, 88.93, 92.27, 76.66),
    "displacement+pca+tsvm": (92.75, 90.56, 93.37, 79.61),
}
SPAN_MM = 90

# Of the 2021 paper we know its best accuracy, and by how many points kernel PCA led PCA.
BEST_2021, BEST_ACCURACY_2021, KERNEL_LEAD_2021 = "grey+kpca+svm-rbf", 84, (2, 6)


def pipelines_2015(results: Results) -> list[str]:
    return [name for name in results.outcomes if name in SCORES]


def pipelines_2021(results: Results) -> list[str]:
    return [name for name in results.outcomes if name.startswith(("grey+pca+", "grey+kpca"))]


def compares_kernels(results: Results) -> bool:
    """Return whether every comparison is of kernel PCA with PCA."""
    return all(a != b == a.replace("+kpca+", "+pca+") for a, b in results.comparisons)


def kernel_leads(results: Results) -> list[float]:
    """Return kernel PCA's accuracy minus PCA's, on grey matter, for each classifier."""
    accuracy = {name: each.metrics["accuracy"].mean for name, each in results.outcomes.items()}
    pairs = ((name, name.replace("+kpca+", "+pca+")) for name in pipelines_2021(results))
    return [accuracy[a] - accuracy[b] for a, b in pairs if a != b and b in accuracy]
