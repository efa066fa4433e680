"""Each transform against scikit-learn, SciPy or its definition, fitted on the training scans."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from sklearn.cluster import DBSCAN
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.feature_selection import f_classif
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from morphodx.evaluation import Samples, make_folds, matrix
from morphodx.evaluation.key_slices import KeySlices
from morphodx.evaluation.transforms.selectors import Welch
from morphodx.runtime.settings import discover
from morphodx.runtime.workers import Workers

STEPS = discover("morphodx.evaluation.transforms")
SHAPE = 6, 9, 11


@pytest.fixture(params=[(25, 15), (18, 13, 9)], ids=["two", "three"])
def fold(request, build, rng, monkeypatch):
    """`rows` holds the training scans and then the test scans; not all strips stay in memory."""
    monkeypatch.setattr(matrix, "STRIP_VALUES", 5000)
    monkeypatch.setattr(matrix, "KEPT_VALUES", 12_000)
    labels = rng.permutation(np.repeat(np.arange(len(request.param)), request.param))
    columns = np.prod(SHAPE)
    values = rng.normal(size=(40, columns)) + rng.normal(size=(40, 3)) @ rng.normal(
        size=(3, columns)
    )
    values[:, 100:130] += labels[:, None]
    values = (30 + values * rng.uniform(0.2, 3, columns)).round(1).astype(np.float32)  # with ties
    samples = Samples(labels, np.arange(40), tuple("ABC"[: len(request.param)]))
    split = make_folds(samples, 4).split(samples, 0, 0)
    cells = np.indices(SHAPE).reshape(3, -1).T
    source = build.source(values, groups=6, positions_mm=cells * [3, -1.5, 2] + 0.7)
    rows = values[np.r_[split.train, split.test]].astype(np.float64)
    return SimpleNamespace(
        source=source,
        split=split,
        cells=cells,
        features=KeySlices(source, Workers(1))(split),
        rows=rows,
        train=rows[:30],
        by_class=[rows[:30][split.labels == c] for c in range(split.classes)],
    )


def normalised(rows):
    return (rows - rows[:30].mean(axis=0)) / np.sqrt(rows[:30].var(axis=0).sum())


def assert_same_axes(ours, theirs, atol=1e-8):
    ours, theirs = normalised(ours), normalised(theirs)
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=atol)


def test_pca_equals_scikit_learns(fold):
    reduced = STEPS["pca"].apply(fold.features)

    peer = PCA(0.95, svd_solver="full").fit(fold.train)
    assert_same_axes(reduced.rows, peer.transform(fold.rows))
    shares = peer.explained_variance_ratio_.cumsum()
    np.testing.assert_allclose(reduced.contribution[: len(shares)], shares)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("kpca", {"kernel": "rbf", "gamma": 0.5}),
        ("kpca-poly", {"kernel": "poly", "gamma": 1, "coef0": 1, "degree": 3}),
        ("kpca-sigmoid", {"kernel": "sigmoid", "gamma": 1, "coef0": 0}),
    ],
)
def test_kernel_pca_equals_scikit_learns(fold, name, kernel):
    reduced, rows = STEPS[name].apply(fold.features), normalised(fold.rows)

    count = reduced.rows.shape[1]
    peer = KernelPCA(count, eigen_solver="dense", **kernel).fit(rows[:30])
    assert_same_axes(reduced.rows, peer.transform(rows))
    held = reduced.contribution[:count]
    assert held[-2] <= 0.95 < held[-1]
    np.testing.assert_allclose(
        held / held[-1], peer.eigenvalues_.cumsum() / peer.eigenvalues_.sum()
    )


def test_a_sigmoid_kernels_negative_eigenvalues_are_dropped(fold):
    rows = normalised(fold.rows)[:30]
    centring = np.eye(30) - 1 / 30
    values = np.linalg.eigvalsh(centring @ np.tanh(5 * rows @ rows.T) @ centring)[::-1]

    reduced = type(STEPS["kpca-sigmoid"])(gamma=5).apply(fold.features)

    assert values[-1] < -0.01
    kept = values[values > 1e-9]
    np.testing.assert_allclose(reduced.contribution, kept.cumsum() / kept.sum())


@pytest.mark.parametrize("name", ["svd", "eigenbrain"])
def test_svd_and_eigenbrains_are_singular_vectors(fold, name):
    ours, rows = STEPS[name].apply(fold.features).rows, normalised(fold.rows)

    count = 20 if name == "eigenbrain" else PCA(0.95).fit(fold.train).n_components_
    peer = TruncatedSVD(count, algorithm="arpack", random_state=0).fit(rows[:30])
    assert_same_axes(ours, peer.transform(rows))


def test_no_transform_keeps_every_inner_product_with_a_training_scan(fold):
    ours, rows = fold.features.rows, normalised(fold.rows)

    np.testing.assert_allclose(ours @ ours[:30].T, rows @ rows[:30].T, atol=1e-9)


def test_standardising_equals_scikit_learns_before_and_after_pca(fold):
    standardise, pca = STEPS["standardise"].apply, STEPS["pca"].apply

    scaled = StandardScaler().fit(fold.train).transform(fold.rows)
    expected = PCA(0.95).fit(scaled[:30]).transform(scaled)
    assert_same_axes(pca(standardise(fold.features)).rows, expected, atol=1e-4)
    whitened = PCA(0.95, whiten=True).fit(fold.train).transform(fold.rows)
    assert_same_axes(standardise(pca(fold.features)).rows, whitened)


def test_welch_and_pearson_equal_scipys(fold):
    welch = sum(
        stats.ttest_ind(a, b, equal_var=False).statistic ** 2
        for a, b in combinations(fold.by_class, 2)
    )
    odds = f_classif(fold.train, fold.split.labels)[0] * (fold.split.classes - 1)
    between = odds / (odds + 30 - fold.split.classes)
    if fold.split.classes == 2:
        between = np.corrcoef(fold.split.labels, fold.train.T)[0, 1:] ** 2

    np.testing.assert_allclose(STEPS["welch"].merit(fold.features), welch, atol=1e-5)
    np.testing.assert_allclose(STEPS["pearson"].merit(fold.features), between, atol=1e-7)


def test_the_bhattacharyya_distance_equals_its_integral(fold):
    def distance(a, b):
        def root(x):
            return np.exp(-(((x - a.mean()) / a.std()) ** 2 + ((x - b.mean()) / b.std()) ** 2) / 4)

        area = quad(root, -30, 90, points=[28, 30, 32])[0]
        return -np.log(area / np.sqrt(2 * np.pi * a.std() * b.std()))

    expected = [
        sum(distance(a[:, j], b[:, j]) for a, b in combinations(fold.by_class, 2))
        for j in range(97, 103)
    ]

    ours = STEPS["bhattacharyya"].merit(fold.features)[97:103]
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_information_gain_equals_that_of_a_decision_stump(fold):
    def gain(column):
        stump = DecisionTreeClassifier(criterion="entropy", max_depth=1)
        tree = stump.fit(column[:, None], fold.split.labels).tree_
        return tree.impurity[0] - tree.impurity[1:] @ tree.n_node_samples[1:] / 30

    ours = STEPS["info-gain"].merit(fold.features)[::9]

    np.testing.assert_allclose(ours, [gain(column) for column in fold.train.T[::9]], atol=1e-9)


@pytest.mark.parametrize(("step", "count"), [(Welch(keep=12), 12), (Welch(share=0.1), 60)])
def test_a_selector_keeps_the_best_columns_best_first(fold, step, count):
    best = np.argsort(-step.merit(fold.features))[:count]

    np.testing.assert_allclose(
        step.apply(fold.features).rows, normalised(fold.rows[:, best]), atol=1e-6
    )


def test_clusters_are_dbscans(fold):
    best = np.argsort(-Welch().merit(fold.features))[:60]

    clustered = STEPS["clusters"].apply(Welch(keep=60).apply(fold.features))

    kept = best[DBSCAN(1.1, min_samples=4, metric="chebyshev").fit_predict(fold.cells[best]) >= 0]
    assert 10 < len(kept) < 60
    np.testing.assert_allclose(clustered.rows, normalised(fold.rows[:, kept]), atol=1e-6)


def test_undersampling_keeps_every_second_voxel_along_each_axis(fold):
    source = STEPS["undersample"].prepare(fold.source, ())

    ours = KeySlices(source, Workers(1))(fold.split).rows

    rows = normalised(fold.rows.reshape(-1, *SHAPE)[:, ::2, ::2, ::2].reshape(40, -1))
    np.testing.assert_allclose(ours @ ours[:30].T, rows @ rows[:30].T, atol=1e-9)


def test_undersampling_keeps_every_candidate_key_slice(simulate):
    source = STEPS["undersample"].prepare(simulate().source, ())

    assert source.group_sizes.tolist() == [9] * 4


def test_unevenly_spaced_slices_can_be_undersampled(build, rng):
    positions_mm = np.indices((3, 4, 4)).reshape(3, -1).T * 1.5
    positions_mm[:, 0] = np.repeat([-10.5, 0, 9], 16)
    values = rng.normal(size=(2, 5, 48))
    source = build.source(*values, groups=3, positions_mm=positions_mm, key_fraction=0.5)

    coarse = STEPS["undersample"].prepare(source, ())

    assert coarse.group_sizes.tolist() == [4, 4, 4]
    assert not (coarse.positions_mm[:, 1:] % 3).any()
