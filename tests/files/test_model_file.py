import contextlib
import random
import re
from pathlib import Path

import pytest
import sympy
from sympy import Rational

import symbayes as sb

FIXED = 'format = 1\nkind = "fixed-ratio"\n'
CENSORED = 'format = 1\nkind = "censored"\n'
POLYNOMIAL = 'format = 1\nkind = "polynomial"\n'
Z = "Z = [[1, 1, 0], [0, 1, 1]]\n"
ABC = CENSORED + 'categories = ["a", "b", "c"]\n'
AB = CENSORED + 'categories = ["a", "b"]\n'
LEVELS = CENSORED + 'levels = {x = ["no", "yes"], y = [0, 1]}\n'
BINS = CENSORED + "bins = [0, 1.5, 3, inf]\n"
BETA = POLYNOMIAL + "beta = {p = [1, 1]}\n"
TABLES = {
    "Z.csv": ",u,v,w\nx1,1,1,\nx2,,1,1",
    "uvw.csv": "W,3\nu,1\nv,2",
    "sets.csv": 'a,1\n"b,c",1\nc or b,1',
    "G.csv": "b,0,1/2\na,1,1/2",
    "H.csv": ",yes,no\nb,0,1\na,1/2,1/2",
    "yes.csv": "answer\nyes",
    "xy.csv": "y,x\n,no\nNA,no",
    "ends.csv": "left,right\n1.5,\n1.5,inf",
}

# Each mean is a Beta or Dirichlet mean, or a ratio of two short integrals.
MODELS = [
    # lambda = (1 - t, t, 1 - t), so t ~ Beta(1 + 2, 1 + 1 + 3).
    (FIXED + Z + "counts = [1, 2, 3]", "lambda_2", "3/8"),
    (FIXED + Z + 'columns = ["u", "v", "w"]\ncounts = {w = 3, u = 1, v = 2}', "lambda_2", "3/8"),
    (FIXED + 'Z = "Z.csv"\ncounts = "uvw.csv"', "lambda_2", "3/8"),
    (FIXED + "Z = {a = {u = 1, v = 1}, b = {v = 1, w = 1}}\ncounts = 'uvw.csv'", "lambda_2", "3/8"),
    (FIXED + Z + "lambda_prior = {alpha = [1, 3, 1]}", "lambda_2", "3/4"),
    (FIXED + Z + "counts = [1, 2, 3]\ntheta_prior = {b = 0.5}", "theta_1", "3/10"),
    (ABC + 'counts = {a = 1, "b | c" = 2}', "theta_1", "1/3"),
    (ABC + 'counts = "sets.csv"', "theta_1", "1/3"),
    (CENSORED + "categories = 2\ncounts = [1, 0]\nprior.b = [1, 2]", "theta_1", "1/2"),
    (AB + "prior = {forms = [[2], [1]], n = [1]}", "theta_1", "5/9"),
    (AB + 'prior = {G = "G.csv"}', "theta_1", "3/4"),
    (AB + 'prior = {G = "G.csv", forms = [[1], [0]], n = 1}', "theta_1", "5/6"),
    (ABC + 'prior = {kernel = "moving average", edges = "renormalize"}', "theta_2", "4/9"),
    (AB + "reports = {yes = {a = 0.5}, no = {a = 0.5, b = 1}}\ncounts.yes = 1", "theta_1", "2/3"),
    (AB + 'H = "H.csv"\ncounts = "yes.csv"', "theta_1", "2/3"),
    (AB + "H = [[0.5, 0.5], [0, 1]]\ncounts = [1, 0]", "theta_1", "2/3"),
    (LEVELS + 'counts = [["no", "*", 2]]', "theta_1", "1/3"),
    (LEVELS + 'counts = "xy.csv"', "theta_1", "1/3"),
    (BINS + "counts = [[1.5, inf, 2]]", "theta_1", "1/5"),
    (BINS + 'counts = "ends.csv"', "theta_1", "1/5"),
    (BETA + 'factors = {p = 2, "1 - p" = 1}', "p", "3/5"),
    (POLYNOMIAL + "dirichlet = {a = 1, b = 2}\nfactors = [['a', 1], ['a', 1]]", "a", "3/5"),
    (BETA + 'outcomes = {yes = "p", no = "1 - p"}\ncounts = "yes.csv"', "p", "2/3"),
    (POLYNOMIAL + "symbols = 'a'\nbeta.p = ['a', 1]\nfactors.p = 1", "p", "(a + 1)/(a + 2)"),
    (BETA + "symbols = ['z']\nfactors = {'p + z' = 1}", "p", "(2 + 3*z)/(3 + 6*z)"),
]


@pytest.fixture
def load(tmp_path):
    for name, text in TABLES.items():
        (tmp_path / name).write_text(text)

    def load(text, encoding="utf-8"):
        (tmp_path / "model.toml").write_text(text, encoding)
        return sb.load(tmp_path / "model.toml")

    return load


@pytest.mark.parametrize(("text", "of", "mean"), MODELS, ids=range(len(MODELS)))
def test_each_key_reaches_the_model(load, text, of, mean):
    assert sympy.cancel(load(text).posterior().mean(of) - sympy.sympify(mean)) == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows(load, encoding):
    text = (FIXED + 'title = "Café"\n' + Z).replace("\n", "\r\n")
    assert load(text, encoding).title == "Café"


def test_decimals_are_exact_and_figures_keep_their_zeros(load):
    file = load(AB + "prior.b = [0.1, 0.2]\n[[claims]]\nquery = 'mean(theta_1)'\nfigure = 0.330")
    assert file.posterior().mean("theta_1") == Rational(1, 3)
    assert file.claims == (("mean(theta_1)", "0.330", "", ""),)


def test_an_infeasible_matrix_can_be_read(load):
    file = load(FIXED + "Z = [[1, 1], [1, 0]]")
    assert file.Z.shape == (2, 2)
    with pytest.raises(sb.InfeasibleModelError):
        file.posterior()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "format: this key is missing"),
        ("format = 2", "reads format 1, not 2"),
        ("format = 1\nknd = 'censored'", "knd: unknown key; did you mean 'kind'"),
        ("format = 1\nkind = 'censord'", "did you mean 'censored'"),
        (FIXED + "z = [[1]]", "z: unknown key; did you mean 'Z'"),
        (FIXED, "Z: this key is missing"),
        (FIXED + "Z = [[1/2]]", r"line 3, column 8\).* quotes around a word or a fraction"),
        (FIXED + "Z = [[true]]", "Z: True is neither"),
        (FIXED + "Z = [[1, 1.5]]", "column 2"),
        (FIXED + "Z = 'none.csv'", "cannot read"),
        (FIXED + Z + "rows = ['a']", "rows: there are 1 labels, but Z has 2"),
        (FIXED + Z + "counts = [1, 2]", "counts: there are 2 values, but 3"),
        (FIXED + Z + "[lambda_prior]\nfamily = 'nest'", "lambda_prior.family: .* 'nested'"),
        (FIXED + Z + "[theta_prior]\ncounts = [1, 2, 3]", "theta_prior.counts: unknown key"),
        (FIXED + Z + "claims = [{query = 'mean(p)'}]", r"claims\[1\].figure: this key is missing"),
        (FIXED + Z + "title = 3", "title: give text in quotes"),
        (ABC + "bins = [0, 1]", "bins: give this or categories, not both"),
        (ABC + "counts = {'b | d' = 1}", "unknown category 'd'"),
        (ABC + "prior = {G = [[1]], bandwidth = 1}", "prior.bandwidth: give this or G"),
        (LEVELS + "counts = [['no', 2]]", "row 1 must have 2 cells and then a count"),
        (BETA + "factors = {q = 1}", "'q'"),
        (POLYNOMIAL + "beta.p = [1]\nfactors.p = 1", "beta.p: give two parameters"),
        (FIXED + "Z = " + "[" * 5000, "nests too deeply"),
        (FIXED + "a" + ".a" * 5000 + " = 1", "past the limit"),
        (FIXED + "Z = [[" + "9" * 5000 + "]]", "long integer"),
        (FIXED + "Z = [[1e999999999]]", "past the limit"),
        (FIXED + "Z = [[" + "1e99999," * 1000 + "]]", "past the limit"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_mistakes_are_reported_by_key(load, text, message):
    with pytest.raises(sb.InputError, match=rf"model\.toml.*{message}"):
        load(text).posterior()


def test_a_value_of_any_shape_is_read_or_refused(load):
    rng, read = random.Random(5), 0
    odd = ["0", "-1", "0.5", "''", "'a'", "[]", "[[]]", "{}", "[1, [2]]", "{a = {}}", "[{a = 1}]"]
    value = re.compile(r"""(?<=[ \[])(?:[\d.]+|"[^"]*"|'[^']*')|\[[^\[\]]*\]|\{[^{}]*\}""")
    for _ in range(400):
        text = rng.choice(MODELS)[0]
        found = rng.choice(list(value.finditer(text))[2:])
        with contextlib.suppress(sb.SymbayesError):
            load(text[: found.start()] + rng.choice(odd) + text[found.end() :]).posterior()
            read += 1
    assert 0 < read < 200


def test_the_manual_s_model_files_load(load):
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text()
    blocks = re.findall(r"```toml\n(format.*?)```", page, re.DOTALL)
    assert len(blocks) == 3
    assert all(load(block).posterior().counts for block in blocks)
