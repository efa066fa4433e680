import pytest

from morphodx.preprocess.quality import Verdict
from morphodx.study.ledger import Ledger
from morphodx.study.scans import Prepared


@pytest.mark.parametrize(("qc", "cautions"), [("warn", 1), ("fail", 0)])
def test_a_stripped_brain_among_whole_heads_is_a_caution_if_it_is_used(qc, cautions):
    ledger = Ledger()
    ledger.add("a", "a.nii", Prepared(Verdict("pass", None), has_skull=True))
    ledger.add("b", "b.nii", Prepared(Verdict(qc, "it has no skull"), has_skull=False))
    assert sum("mixes stripped brains (1)" in each for each in ledger.cautions()) == cautions


def test_a_stripped_test_cohort_is_a_caution_if_the_model_saw_whole_heads():
    training, test = Ledger(), Ledger()
    training.add("a", "a.nii", Prepared(Verdict("pass", None), has_skull=True))
    test.add("b", "b.nii", Prepared(Verdict("warn", "it has no skull"), has_skull=False))

    (caution,) = training.cautions(test)

    assert caution.startswith("The two cohorts mix stripped brains (1) with whole heads (1)")
    assert training.cautions() == test.cautions() == []
