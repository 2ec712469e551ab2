import runpy
from pathlib import Path

import pytest
import sympy
from support.ratio_models import EXAMPLE_4_1, G2, matrix, sets
from sympy import Rational

import symbayes as sb


def test_the_shelf_model_against_picking_brands_one_by_one():
    suits, picks = sets("12,234,45"), [Rational(k, 15) for k in range(1, 6)]

    def bought(row, j, left):
        """Rejected brands are not picked again."""
        whole = sum(picks[k] for k in left)
        later = sum(picks[k] * bought(row, j, left - {k}) for k in left if not row[k])
        return row[j] * (picks[j] + later) / whole

    p = sympy.Matrix([[bought(row, j, set(range(5))) for j in range(5)] for row in suits])
    expected = [[p[i, j] / max(p[:, j]) for j in range(5)] for i in range(3)]
    assert sb.z_from_shelf(suits, first_choice=picks).tolist() == expected
    assert sb.z_from_shelf(suits, pi=["3/15", "9/15", "9/15"]).tolist() == expected
    assert sb.z_from_shelf(suits).tolist() == suits


def test_a_survey_keeps_its_labels_and_ignores_the_sizes_of_its_rows():
    z = sb.z_from_survey({"a": {"x": 3, "y": 1}, "b": {"y": 200, "z": 200}})
    assert z["a", "y"] == Rational(1, 2)
    assert sb.FixedRatioModel(z).column_labels == ("x", "y", "z")


def test_odds_ratios_with_zeros():
    model = sb.FixedRatioModel(EXAMPLE_4_1)
    assert model.odds_ratio("1", "2", "2", "3") == sympy.oo
    assert model.odds_ratio("2", "1", "2", "3") == 0
    with pytest.raises(sb.InputError, match="0/0"):
        model.odds_ratio("1", "2", "4", "5")


def test_candidates_by_hand():
    # For one y_2, the evidence is E lambda_2 * E xi_2 = 1/2 * (1 + z)/2.
    matrices = {z: [[1, 1, 0], [0, z, 1]] for z in ("1", "1/2")}
    candidates = sb.Candidates(matrices, [0, 1, 0], prior=[1, 2])
    assert list(candidates.bayes_factors()) == [1, Rational(3, 4)]
    assert list(candidates.bayes_factors("1/2")) == [Rational(4, 3), 1]
    assert list(candidates.probabilities()) == [Rational(2, 5), Rational(3, 5)]
    assert abs(candidates.probabilities(digits=12)[0] - 0.4) < 1e-12


def test_candidates_match_columns_by_label():
    z = {"a": {"x": 1, "y": 1}, "b": {"y": "1/2", "w": 1}}
    same = {"b": {"w": 1, "y": "1/2"}, "a": z["a"]}
    assert list(sb.Candidates([z, same], [5, 1, 0]).bayes_factors()) == [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.z_from_survey(matrix("3 1; 0 0")), "survey, row 2"),
        (lambda: sb.z_from_survey(matrix("3 0; 1 0")), "survey, column 2"),
        (lambda: sb.z_from_survey(matrix("3 -1; 1 1")), "row 1, column 2: -1 is negative"),
        (lambda: sb.z_from_shelf(sets("12,23"), pi=[1, 0]), "pi, 2"),
        (lambda: sb.z_from_shelf(sets("12,23"), pi=1, first_choice=1), "not both"),
        (lambda: sb.FixedRatioModel(EXAMPLE_4_1).odds_ratio(2, 3, 0, 1), "outside Z"),
        (lambda: sb.Candidates([], [1]), "give a list"),
        (lambda: sb.Candidates([sets("12"), sets("123")], [1, 1]), "candidate 2 .* columns '3'"),
        (lambda: sb.Candidates({"odd": G2}, [1] * 12), "candidate odd: no positive lambda"),
    ],
)
def test_bad_input_names_its_place(call, message):
    with pytest.raises(sb.SymbayesError, match=message):
        call()


def example(name):
    return runpy.run_path(str(Path(__file__).parents[3] / "examples" / "applications" / name))


def test_the_marketing_example_follows_its_promotion():
    found = example("marketing.py")
    forecast = found["tracks"]["last 3 weeks"].forecast().mean("psi", digits=3)
    assert list(forecast) == pytest.approx(list(found["THETA"] @ found["DURING"]), abs=0.06)


def test_the_medical_example_recovers_its_exposures():
    p = example("medicine.py")["candidates"].posteriors["as simulated"].mean("p", digits=3)
    assert list(p["vascular"]) == pytest.approx(
        [0, 0.3 / 0.75, 0.2 / 0.75, 0.25 / 0.75, 0], abs=0.1
    )
