import importlib
import os
import subprocess
import sys

import pytest

from morphodx.runtime.kernels import kernel

HEAD = "from morphodx.runtime.kernels import inner_kernel, kernel\n"
IN_ORDER = """
import sys, numpy as np
from morphodx.image.smooth import gaussian
from morphodx.registration import level_set, warp
image, other, *field = np.random.default_rng(0).random((4, 30, 50))
work = {
    "smooth": lambda: gaussian(image, 2),
    "warp": lambda: warp(image, np.stack(field, axis=-1)),
    "level-set": lambda: level_set(image, other, iterations=5),
}
print(sorted((name, work[name]().tolist()) for name in sys.argv[1:]))
"""


def test_a_kernel_is_compiled_again_only_when_one_that_it_imports_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    outer = "from callee import inner\n@kernel\ndef outer(): return inner()"
    (tmp_path / "caller.py").write_text(HEAD + outer)
    seen = []
    for answer in (1, 1, 2):
        (tmp_path / "callee.py").write_text(f"{HEAD}@inner_kernel\ndef inner(): return {answer}")
        outer = importlib.import_module("caller").outer
        seen.append((outer(), bool(outer.stats.cache_hits)))
        del sys.modules["caller"], sys.modules["callee"]
    assert seen == [(1, False), (1, True), (2, False)]


def test_a_kernel_runs_where_nothing_can_be_written(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        assert kernel(lambda: 7)() == 7


def test_rounding_is_the_same_whether_kernels_are_compiled_or_loaded_and_in_any_order(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    order = ["smooth", "warp", "level-set"]

    runs = {
        subprocess.check_output([sys.executable, "-c", IN_ORDER, *names], env=environment)
        for names in (order, order, order[::-1])
    }

    assert len(runs) == 1
