import json

import pytest
from click.testing import CliRunner

from symbayes.cli.main import cli

MODEL = """
format = 1
kind = "polynomial"
beta = {p = [1, 1]}
factors = {p = 2, "1 - p" = 8}
"""


@pytest.fixture
def verify(tmp_path):
    def run(claims, *options):
        path = tmp_path / "model.toml"
        path.write_text(f"{MODEL}claims = [{claims}]")
        return CliRunner().invoke(cli, ["verify", str(path), *options])

    return run


@pytest.mark.parametrize(
    ("claims", "status", "words"),
    [
        ('{query = "mean(p)", figure = "25%"}', 0, "1 agree, 0 differ"),
        ('{query = "var(p)", figure = 0.0140}', 1, "differs from digit 3"),
        ('{query = "var(p)", figure = 0.0140, error = 0.0002}', 0, "within its stated error"),
        ('{query = "normalizing_constant()", figure = "1/11"}', 1, "multinomial"),
        ('{query = "mean(p)", figure = "a quarter"}', 2, "not a figure"),
        ("", 2, "no claims"),
    ],
)
def test_exit_status(verify, claims, status, words):
    result = verify(claims)
    assert (result.exit_code, words in result.output) == (status, True)


def test_claims_on_the_command_line_and_json(verify):
    result = verify("", "--claim", "mean(p)", "1/4", "--claim", "mean(-p)", "-0.26", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"]) == (1, False)
    assert [(c["agrees"], c["digit"]) for c in report["claims"]] == [(True, None), (False, 2)]
    assert report["claims"][0]["value"] == "1/4"


def test_reference(tmp_path):
    path = tmp_path / "vectors.json"
    options = ["reference", "--seed", "3", "--family", "conjugate", "--grade", "2"]
    printed = CliRunner().invoke(cli, options).stdout
    assert CliRunner().invoke(cli, [*options, "-o", str(path)]).exit_code == 0
    assert path.read_text() == printed
    assert [vector["id"] for vector in json.loads(printed)["vectors"]] == ["conjugate-2"]
    assert "$defs" in json.loads(CliRunner().invoke(cli, ["reference", "--schema"]).stdout)
