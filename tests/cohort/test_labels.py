import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphodx.cohort import load_cohort
from morphodx.cohort.labels import parse_classes
from morphodx.runtime.errors import MorphodxError

WORDS = st.text("ab1. '\"\\#$;é", min_size=1).map(str.strip).filter(bool)
NAMES = st.text("ABC'", min_size=1)


@given(st.dictionaries(NAMES, st.lists(WORDS, min_size=1), min_size=1))
def test_classes_survive_shell_quoting(classes):
    words = [
        f"{shlex.quote(name)}={','.join(map(shlex.quote, values))}"
        for name, values in classes.items()
    ]

    assert parse_classes([" ".join(words)]) == parse_classes(words) == classes


@given(st.lists(st.text("aB1=,'\" \\")))
def test_any_classes_text_is_parsed_or_refused_plainly(texts):
    try:
        classes = parse_classes(texts)
    except MorphodxError:
        return
    assert all(name and values and all(values) for name, values in classes.items())


@pytest.mark.parametrize(
    ("values", "classes", "labels"),
    [
        (["AD", " ad", "AD ", "Mild  AD", "mild ad"], (), ["AD"] * 3 + ["Mild AD"] * 2),
        (["0.0", "1", "1.00", "0,5", ".5"], (), ["0", "1", "1", "0.5", "0.5"]),
        (["0.0", "0,5", "1"], "NC=0 AD=0.5,1.0,2", ["NC", "AD", "AD"]),
        (["cn", "AD Dementia"], ["NC=CN", "AD='ad dementia'"], ["NC", "AD"]),
        (["CN", "AD, mild", "AD"], "NC=CN AD='AD, mild' AD=AD", ["NC", "AD", "AD"]),
        (["NA", "AD"], "NC=NA AD=AD", ["NC", "AD"]),
        (["None", "mild"], (), ["None", "mild"]),
    ],
)
def test_values_become_classes(table_of, values, classes, labels):
    cohort = load_cohort(table_of(diagnosis=values), classes=classes)

    assert cohort.scans["label"].tolist() == labels


@pytest.mark.parametrize(
    ("values", "positive", "order", "reason"),
    [
        ("AD AD NC", None, "NC AD", "usual name for patients"),
        ("Demented Converted Nondemented", None, "Nondemented Converted Demented", "usual"),
        ("MCI AD CN", "mci", "CN AD MCI", "--positive"),
        ("FTD FTD Control", None, "Control FTD", "usual name for controls"),
        ("a b b", None, "b a", "rarer"),
        ("b a", None, "b a", "first by name"),
        ("0 1 1", "1.0", "0 1", "--positive"),
    ],
)
def test_positive_class(table_of, values, positive, order, reason):
    cohort = load_cohort(table_of(diagnosis=values.split()), positive=positive)

    assert cohort.classes == tuple(order.split())
    assert reason in cohort.positive_reason


def test_a_code_for_a_missing_cdr_is_no_class(table_of):
    cohort = load_cohort(table_of(CDGLOBAL=[0, -1, 1, "-4.0"]), label="cdr")

    assert cohort.people_by_class() == {"0": 1, "1": 1}
    assert {left.reason for left in cohort.excluded} == {"CDGLOBAL is unknown"}


def test_rarity_counts_people_not_scans(table_of):
    path = table_of(diagnosis="aabbb", participant_id="pqrrr")

    assert load_cohort(path).positive == "b"


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["AD", "ad", ""], {}, "only one class"),
        (["", "n/a"], {}, "Every row .* is left out"),
        (range(20, 30), {}, "continuous number with 10"),
        ("abcdefghijk", {}, "11 classes, and the limit is 10"),
        ("ab", {"label": "dx"}, "Unknown column 'dx'. Choose from: participant_id, scan, diagn"),
        ("ab", {"positive": "c"}, "'c'. Choose from: a, b"),
        ("ab", {"classes": "A=a B=b,c"}, "'c'. Choose from: a, b"),
        ("01", {"classes": "A=0 B=2,3"}, "'2'. Choose from: 0, 1"),
        ("01", {"classes": "A=0,1 B=1.0"}, "to both 'A' and 'B'"),
        ("ab", {"classes": "A=a B=very mild"}, "'mild' is not NAME=VALUE"),
        ("ab", {"classes": "A=Alzheimer's"}, "open quote"),
        ("abc", {"classes": "A=a B=b C=c", "where": "diagnosis != c"}, "no one in the class 'C'"),
    ],
)
def test_labels_that_make_no_study(table_of, values, options, message):
    with pytest.raises(MorphodxError, match=message):
        load_cohort(table_of(diagnosis=values), **options)
