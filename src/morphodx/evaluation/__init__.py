"""Cross-validation in which labels reach a model only through a training fold."""

from morphodx.evaluation.baselines import majority_baseline, table_baseline
from morphodx.evaluation.cross_validation import evaluate
from morphodx.evaluation.folds import Folds, Samples, Split, make_folds
from morphodx.evaluation.intervals import paired_difference
from morphodx.evaluation.key_slices import KeySliceKernel, inter_class_variance
from morphodx.evaluation.outcome import METRICS, Estimate, Outcome, Roc
from morphodx.evaluation.pipeline import Pipeline, Prediction
from morphodx.evaluation.tuning import pca_pipelines

__all__ = [
    "METRICS",
    "Estimate",
    "Folds",
    "KeySliceKernel",
    "Outcome",
    "Pipeline",
    "Prediction",
    "Roc",
    "Samples",
    "Split",
    "evaluate",
    "inter_class_variance",
    "majority_baseline",
    "make_folds",
    "paired_difference",
    "pca_pipelines",
    "table_baseline",
]
