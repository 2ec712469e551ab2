"""The tests marked ``samplers`` need PyMC and CmdStan: see docs/tutorial-sampler.md."""

import ast
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sympy
from support.draws_models import HEXAGON, betas, linkage

import symbayes as sb
from symbayes.reference.program import identifier

CHAIN = [[1, 1, 0, 0, 0], [0, "1/2", 1, 0, 0], [0, 0, 1, 1, 1]]
MODELS = {
    "rho": lambda: sb.FixedRatioModel(CHAIN).posterior([7, 12, 9, 14, 6]),
    "polytope": lambda: sb.FixedRatioModel(HEXAGON).posterior(
        [3, 0, 1, 2, 5, 4], lambda_prior=sb.PolytopeDirichlet(2)
    ),
    "filtered": lambda: sb.CensoredModel(
        list("abc"),
        prior=sb.FilteredDirichlet([["3/4", "1/4"], ["1/4", "1/4"], [0, "1/2"]], [1, 2]),
    ).posterior({"a": 5, "b": 3, ("b", "c"): 4}),
    "awkward": lambda: sb.posterior(
        [sb.Dirichlet({"real": 0, "λ": 1, "model": "3/2"}), sb.Beta("p", 2, 3)],
        {"real": 4, "λ + model*p": 6, "1 - p*real": "5/2", "real + λ": -2},
    ),
}


def test_counts_are_data_and_factors_are_code():
    program = sb.export(linkage(), "stan")
    assert program.data == {"prior_1": [1, 1], "powers": [125, 38, 34]}
    assert "target += powers[3] * log(0.25 * block_1[1]);" in program.code
    assert "real p = block_1[1];" in program.code


@pytest.mark.parametrize("name", MODELS)
def test_pymc_code_is_python(name):
    tree = ast.parse(sb.export(MODELS[name](), "pymc").code)
    assert any(isinstance(node, ast.With) for node in tree.body)


def test_names_cannot_become_code():
    names = ["real", "λ", "a_b", "v_real", 'x"); import os #', "lp__", "block_1", "a b", "a_20xb"]
    safe = list(map(identifier, names))
    assert len(set(safe)) == len(names)
    assert all(each.isascii() and each.isidentifier() for each in safe)
    assert [name for name in names if identifier(name) == name] == ["a_b", "a_20xb"]


def test_the_polytope_map_and_its_jacobian_give_the_hexagon_its_area():
    data = sb.export(MODELS["polytope"]()).data
    centre, directions = np.array(data["centre_1"]), np.array(data["directions_1"])
    grid = np.linspace(-20, 20, 800)
    steps = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2) @ directions.T
    gauge = (-steps / centre).max(axis=1)
    area = (np.exp(-gauge) * -np.expm1(-gauge) / gauge).sum() * (grid[1] - grid[0]) ** 2
    # A regular hexagon whose sides have length 1 in six dimensions.
    assert area == pytest.approx(3 * 3**0.5 / 2, rel=0.002)


def test_bad_input():
    with pytest.raises(sb.InputError, match="stan"):
        sb.export(linkage(), "jags")
    with pytest.raises(sb.InputError, match="symbols"):
        sb.export(betas("p", {"p": sympy.Symbol("n")}))


@pytest.mark.samplers
@pytest.mark.parametrize("name", MODELS)
def test_pymc_draws_pass(name):
    import pymc

    post, namespace = MODELS[name](), {"__name__": "exported"}
    exec(sb.export(post, "pymc").code, namespace)
    trace = pymc.sample(
        model=namespace["model"], chains=4, random_seed=1, nuts_sampler="nutpie", progressbar=False
    )
    report = sb.check(post, trace)
    print(f"PyMC {pymc.__version__}, {name}: {report.to_frame().title}")
    assert report


@pytest.mark.samplers
@pytest.mark.parametrize("name", MODELS)
def test_cmdstan_draws_pass(name, tmp_path):
    post, home = MODELS[name](), Path(os.environ["CMDSTAN"])
    _, data = sb.export(post, "stan").write(tmp_path / "model.stan")
    subprocess.run(["make", "O=0", tmp_path / "model"], cwd=home, check=True, capture_output=True)
    arguments = f"sample num_chains=4 random seed=1 output file=out.csv data file={data.name}"
    subprocess.run(["./model", *arguments.split()], cwd=tmp_path, check=True, capture_output=True)
    report = sb.check(post, sb.read_draws(sorted(tmp_path.glob("out*.csv"))))
    print(f"CmdStan, {name}: {report.to_frame().title}")
    assert report
