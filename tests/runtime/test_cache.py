import stat

import numpy as np
import pytest

from morphodx.runtime.cache import Cache, digest


def stored(cache, key, value):
    return cache.get(key, lambda: {"x": np.full(100, value)})["x"][0]


def test_work_is_done_once_for_each_key(tmp_path):
    cache = Cache(tmp_path)
    assert [stored(cache, "a", 1), stored(cache, "a", 2), stored(cache, "b", 3)] == [1, 1, 3]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:400] + b"\xff" * 8 + b[408:]],
    ids=["empty", "cut", "altered"],
)
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    cache = Cache(tmp_path)
    stored(cache, "a", 1)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [stored(cache, "a", 2), stored(cache, "a", 3)] == [2, 2]


def test_only_the_owner_can_read_it(tmp_path):
    cache = Cache(tmp_path / "new")
    stored(cache, "a", 1)
    for path in (cache.folder, *cache.folder.iterdir()):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def test_keys_tell_apart_shape_and_values_but_not_memory_order():
    values = np.arange(6.0).reshape(2, 3)
    assert digest(values) == digest(np.asfortranarray(values))
    assert len({digest(values), digest(values.reshape(3, 2)), digest(values + 1e-9)}) == 3
