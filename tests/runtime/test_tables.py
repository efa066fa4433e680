import numpy as np
import pandas as pd

from morphodx.runtime.tables import write_tsv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    ids = ["=1+1", "@x", "-a", " +SUM(A1)", "007", "-1", "a=b", None]
    write_tsv(pd.DataFrame({"=id": ids, "x": [-1.5] * 7 + [np.nan]}), tmp_path / "t.tsv")

    table = pd.read_csv(tmp_path / "t.tsv", sep="\t", dtype=str, keep_default_na=False)

    assert list(table["'=id"]) == ["'=1+1", "'@x", "'-a", "' +SUM(A1)", "007", "-1", "a=b", "n/a"]
    assert list(table["x"]) == ["-1.5"] * 7 + ["n/a"]
