import random
import re
import shutil
import subprocess

import pytest
import sympy
from support.ratio_models import EXAMPLE_4_1, EXAMPLE_4_2, G1, G3, G5, quasi_incremental, sets
from sympy import Rational

import symbayes as sb
from symbayes.engine.formulas.sums import in_gammas

R = sympy.symbols("r_1:11", integer=True, nonnegative=True)
RHO = dict(enumerate(sympy.symbols("rho_1:8"), 1))
ROWS, COLUMNS = (
    ["$a^b$", "café ≥ 65", "中 {x}"],
    ["50% & up_", r"\input{x}", "<b>#1~", "a b", "[x]*`|"],
)
LABELLED = {
    row: {column: e for column, e in zip(COLUMNS, entries, strict=True) if e}
    for row, entries in zip(ROWS, EXAMPLE_4_1, strict=True)
}


def over_simplices(expr, blocks):
    """The integral of a polynomial over blocks of two variables."""
    for x, rest in blocks:
        antiderivative = sympy.Poly(expr.subs(rest, 1 - x), x).integrate().as_expr()
        expr = antiderivative.subs(x, 1) - antiderivative.subs(x, 0)
    return sympy.expand(expr)


def test_example_4_1_is_one_gauss_function_times_gammas():
    constant = in_gammas(sb.derive(sb.FixedRatioModel(EXAMPLE_4_1))["lambda constant"])
    kinds = [type(factor.as_base_exp()[0]).__name__ for factor in constant.args]
    assert kinds.count("hyper") == 1
    assert set(kinds) == {"hyper", "gamma", "Integer"}


def test_the_integrals_of_example_4_2():
    model = sb.FixedRatioModel(EXAMPLE_4_2)
    post = model.posterior([0, 0, 0, 0, 0, 0, 1], lambda_prior=sb.IndependentDirichlet(1))
    integrals = sb.derive(post, numbers=True)["integrals"]
    assert sympy.expand(integrals["2"]) == Rational(3, 4) + 3 * RHO[1] / 16
    assert integrals["1"] == Rational(3, 4) + Rational(3, 32)

    counts = [1, 0, 2, 1, 0, 1, 2]
    mass = 1 - (1 - RHO[3] / 2) * RHO[1]
    third = RHO[6] * (1 - mass * RHO[6] / 2) ** 2
    second = RHO[3] ** 2 * RHO[4] * mass * over_simplices(third, [(RHO[5], RHO[6])])
    formulas = sb.derive(post)["integrals"]
    for row, expected in (
        ("3", over_simplices(third, [(RHO[5], RHO[6])])),
        ("2", over_simplices(second, [(RHO[3], RHO[4])])),
    ):
        value = formulas[row].subs(dict(zip(R, counts, strict=False))).doit()
        assert sympy.cancel(value - expected) == 0


@pytest.mark.parametrize("seed", range(6))
def test_the_pieces_fit_together(seed):
    rng = random.Random(seed)
    Z = quasi_incremental(rng, 3)
    prior = [sb.PolytopeDirichlet(1), sb.NestedDirichlet(1), sb.IndependentDirichlet(2)][seed % 3]
    counts = [rng.randrange(3) for _ in Z[0]]
    post = sb.FixedRatioModel(Z).posterior(counts, lambda_prior=prior)
    derivation, point = sb.derive(post), dict(zip(R, counts, strict=False))
    blocks = post.experiment.model.parametrization.blocks
    density = derivation["density"].subs(point).doit()
    assert over_simplices(density, blocks) == 1
    lambdas = {sympy.Symbol(name): value for name, value in derivation["lambda"].items()}
    for name, value in lambdas.items():
        assert over_simplices(value * density, blocks) == post.mean(str(name))

    free = {rest: 1 - x for x, rest in blocks}
    for name, value in derivation["inverse"].items():
        assert sympy.cancel((value.subs(lambdas) - sympy.Symbol(name)).subs(free)) == 0
    kept = [lambdas[sympy.Symbol(str(x).replace("rho", "lambda"))].subs(free) for x, _ in blocks]
    determinant = sympy.Matrix(kept).jacobian([x for x, _ in blocks]).det()
    assert sympy.expand(determinant - derivation["jacobian"].subs(free)) == 0

    constant = derivation["lambda constant"] * derivation["theta constant"]
    assert constant.subs(point).doit() == post.normalizing_constant()


def test_the_text_is_in_the_papers_notation():
    text = " ".join(str(sb.derive(sb.FixedRatioModel(EXAMPLE_4_2))).split())
    assert "L_2^(1) = rho_1(1)^(r_1 + r_3 + r_4) rho_2(1)^r_2" in text
    assert "f(rho(2) | rho(1), r) = L_2^(2) f_2 I_3 / I_2" in text
    text = " ".join(str(sb.derive(sb.FixedRatioModel(G3))).split())
    assert "lambda_4 = omega_4 (1 - tau)" in text
    assert "(sigma_1, sigma_2, sigma_3) ~ Dirichlet(r_1 + 1, r_2 + 1, r_3 + 1)" in text


def test_nested_censoring_gives_independent_dirichlets():
    post = sb.CensoredModel(["a", "b", "c"]).posterior({"a": 5, ("a", "b"): 4})
    derivation = sb.derive(post, labels=True)
    assert "(theta[c], tau_1) ~ Dirichlet(1, n[a] + n[a,b] + 2)" in str(derivation)
    n = sympy.symbols("n_1:3", integer=True, nonnegative=True)
    assert derivation["constant"].subs({n[0]: 5, n[1]: 4}).doit() == post.normalizing_constant()


def test_numbers_give_decimals():
    post = sb.posterior([sb.Beta("t", 1, 1)], {"2 + t": 125, "1 - t": 38, "t": 34})
    (found,) = re.findall(r"E\[t\] ~= (\S+)", str(sb.derive(post, numbers=True)))
    assert abs(float(found) - post.mean("t")) < 1e-10


def test_labels_stay_text_in_markdown():
    derivation = sb.derive(sb.FixedRatioModel(LABELLED), labels=True, title="<i>$x$</i>")
    markdown = derivation._repr_markdown_()
    assert "<b>" not in markdown and "<i>" not in markdown and r"\input" not in markdown
    assert r"\lambda_{\text{50}\%\text{ }\&\text{ up}\_}" in markdown
    assert "lambda[50% & up_]" in str(derivation)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    "make",
    [
        lambda: sb.derive(sb.FixedRatioModel(LABELLED), labels=True, title="50% & up_"),
        lambda: sb.derive(sb.FixedRatioModel(EXAMPLE_4_2)),
        lambda: sb.derive(sb.FixedRatioModel(G5).posterior([70] * 7), numbers=True),
        lambda: sb.derive(sb.FixedRatioModel(sets("124,235,136"))),
        lambda: sb.derive(sb.CensoredModel(COLUMNS).posterior({(*COLUMNS[:2],): 1}), labels=True),
    ],
)
def test_the_latex_compiles_and_fits_the_page(make, tmp_path):
    (tmp_path / "derivation.tex").write_text(make().to_latex(), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "derivation"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert result.returncode == 0, result.stdout[-800:]
    assert b"Overfull" not in result.stdout


def test_a_model_with_dependent_rows():
    constant = sb.derive(sb.FixedRatioModel(G1))["lambda constant"]
    assert constant.args == (R[0] + R[2] + 1, R[1] + R[3] + 1)


def test_a_step_with_no_short_formula_says_so():
    rng = random.Random(0)
    G = [
        [Rational(w, sum(ws)) for w in ws]
        for ws in ([rng.randint(1, 99) for _ in range(7)] for _ in range(7))
    ]
    model = sb.CensoredModel(7, prior=sb.FilteredDirichlet(sympy.Matrix(G).T))
    assert "too large to be useful" in " ".join(str(sb.derive(model)).split())


def test_what_cannot_be_derived():
    with pytest.raises(sb.InputError, match="model or a posterior"):
        sb.derive([[1, 1]])
    with pytest.raises(sb.TooExpensiveError, match="too large to be useful"):
        sb.derive(sb.CensoredModel(500))
