import numpy as np
import pandas as pd
import pytest

import symbayes as sb

TABLE = sb.IncompleteTable({"sex": ["f", "m"], "age": [1, 2, 3]})
KEYED = {("f", 1): 2, ("m", None): 1, (None, 3): 2, ("m", (1, 2)): 1}
ROWS = [("f", 1), ("m", np.nan), (None, 3), ("f", 1.0), ("NA", 3), ("m", [1, 2])]


def answers(post):
    return post.normalizing_constant(), list(post.mean("theta"))


def sets(size, counts):
    return answers(sb.CensoredModel(size).posterior(counts))


@pytest.mark.parametrize(
    "data", [KEYED, ROWS, {"f, 1": 2, "m, *": 1, ("?", "3"): 2, ("M", (2, 1)): 1}]
)
def test_a_missing_value_means_any(data):
    assert answers(TABLE.posterior(data)) == sets(6, {1: 2, (4, 5, 6): 1, (3, 6): 2, (4, 5): 1})


def test_tables_from_data_frames():
    expected = sets(6, {1: 2, (4, 5, 6): 1, (3, 6): 2})
    rows = pd.DataFrame(
        {"Age": [1, None, 3, 1, 3], "id": range(5), "sex": ["f", "m", None, "f", None]}
    )
    tallied = pd.DataFrame({"sex": ["f", "m", None], "age": [1, None, 3], "count": [2, 1, 2]})
    assert answers(TABLE.posterior(rows)) == answers(TABLE.posterior(tallied)) == expected


def test_a_level_may_look_like_a_missing_value():
    model = sb.IncompleteTable({"region": ["EU", "NA"]})
    assert answers(model.posterior({"NA": 2, None: 1})) == sets(2, {2: 2})


def test_updates_and_margins_of_a_table():
    post = TABLE.posterior({("f", 1): 2}).update({("m", None): 1, (None, 3): 2, ("m", (1, 2)): 1})
    means = TABLE.posterior(KEYED).mean("theta")
    assert post.mean(TABLE.share(("f", None))) == means["f", 1] + means["f", 2] + means["f", 3]


def test_intervals():
    model = sb.IntervalModel([0, 0.5, 12, "inf"])
    expected = sets(3, {(1, 2): 2, (2, 3): 1, 2: 1})
    assert model.categories == ("(0, 0.5]", "(0.5, 12]", "(12, inf)")
    assert answers(model.posterior({(0, 12): 1, (None, 12): 1, (0.5, None): 1, 12: 1})) == expected
    rows = [(0, 12), (0, 12), (0.5, np.inf), (3, 3)]
    assert answers(model.posterior(rows)) == expected
    assert answers(model.posterior(pd.DataFrame(rows))) == expected
    assert answers(model.posterior(rows[:2]).update(rows[2:]))[1] == expected[1]


def test_innermost_intervals():
    data = [(0, 5), (3, 8), (5, 9), (9, None), (12, 14)]
    model = sb.IntervalModel.innermost(data)
    assert model.categories == ("(3, 5]", "(5, 8]", "(12, 14]")
    assert answers(model.posterior(data)) == sets(3, {1: 1, (1, 2): 1, 2: 1, 3: 2})


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: TABLE.posterior({("f",): 1}), "for each of 'sex', 'age'"),
        (lambda: TABLE.posterior({("f", 4): 1}), "age: unknown label '4'"),
        (lambda: TABLE.posterior({("f", ()): 1}), "empty set"),
        (lambda: TABLE.posterior(pd.DataFrame({"sex": ["f"]})), "unknown label 'age'"),
        (lambda: sb.IncompleteTable({"sex": "fm"}), "factors, sex"),
        (lambda: sb.IncompleteTable({str(i): [0, 1] for i in range(99)}), "limit"),
        (lambda: sb.IntervalModel([0, 2, 1]), "ends before"),
        (lambda: sb.IntervalModel([(0, 2), (1, 3)]), "overlap"),
        (lambda: sb.IntervalModel([0, 2, 4]).posterior({(0, 3): 1}), r"cuts the bin \(2, 4\]"),
        (lambda: sb.IntervalModel([0, 2, 4]).posterior({(4, 9): 1}), "no bin"),
        (lambda: sb.IntervalModel([0, 2, 4]).posterior({None: 1, "x": 1}), "not a number"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(sb.InputError, match=message):
        attempt()
