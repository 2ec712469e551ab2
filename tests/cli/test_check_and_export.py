import json

import numpy as np
import pytest
from click.testing import CliRunner

from symbayes.cli.main import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z.csv").write_text("1,1,1\n")
    (tmp_path / "counts.csv").write_text("3,5,1\n")

    def invoke(name, *arguments):
        return CliRunner().invoke(cli, [name, "--z", "z.csv", "--counts", "counts.csv", *arguments])

    return invoke


def stan_file(path, b, seed=0, header="lp__,lambda.1,lambda.2,lambda.3"):
    draws = np.random.default_rng(seed).dirichlet(b, 1000)
    rows = (",".join(f"{x:.6g}" for x in (-1, *row)) for row in draws)
    path.write_text("\n".join(["# model = x", header, "# Adaptation terminated", *rows, ""]))
    return "--draws", path.name


def test_exit_statuses(run, tmp_path):
    good = [x for k in (1, 2) for x in stan_file(tmp_path / f"{k}.csv", [4, 6, 2], k)]
    assert run("check", *good).exit_code == 0
    failed = run("check", *stan_file(tmp_path / "bad.csv", [3, 5, 1]), "--json")
    assert (failed.exit_code, json.loads(failed.output)["passed"]) == (1, False)
    short = stan_file(tmp_path / "short.csv", [4, 6, 2], header="lp__,lambda.1,x,y")
    assert run("check", *short).exit_code == 2
    assert run("check", *short, "--variable", "lambda_1").exit_code == 0
    assert run("check").exit_code == 2
    assert run("check", "1.csv", "2.csv").exit_code == 0


def test_numbers(run):
    assert run("check", "--number", "mean(lambda_2)", "0.5000001").exit_code == 0
    assert run("check", "--number", "mean(lambda_2)", "0.5001").exit_code == 1
    twice = [word for value in ("0.1", "0.5") for word in ("--number", "mean(lambda_2)", value)]
    assert run("check", *twice).exit_code == 2
    assert run("check", "--number", "-log2(E(lambda_2))", "1").exit_code == 0


def test_export_writes_code_and_data(run, tmp_path):
    assert run("export", "--output", "m.stan").exit_code == 0
    assert "simplex[3]" in (tmp_path / "m.stan").read_text()
    assert json.loads((tmp_path / "m.data.json").read_text())["powers"] == [3, 5, 1]
    assert run("export", "--output", "m.py").exit_code == 0
    assert "pm.Dirichlet" in (tmp_path / "m.py").read_text()
    assert '// Data: {"' in run("export").output
    assert run("export", "--output", "z.csv").exit_code == 2
