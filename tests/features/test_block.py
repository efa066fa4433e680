import numpy as np

from morphodx.features import block


def test_grams_equal_products_of_the_groups_columns(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(block, "_CHUNK_VALUES", 20)
    rows = rng.normal(size=(5, 30)).astype(np.float32)
    with block.FeatureBlock(np.array([11, 19]), tmp_path) as features:
        for row in rows:
            features.append(row)
        for group, part in enumerate(np.split(rows.astype(float), [11], axis=1)):
            np.testing.assert_allclose(features.gram(group), part @ part.T)
    assert not list(tmp_path.iterdir())
