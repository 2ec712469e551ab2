import json

from click.testing import CliRunner

from symbayes.cli.main import cli


def inspect(*arguments):
    return CliRunner().invoke(cli, ["inspect", *map(str, arguments)])


def test_an_example_is_described():
    result = inspect("example-4.2")
    assert result.exit_code == 0
    assert "lambda has dimension 3" in result.output


def test_an_infeasible_z_is_described_with_its_certificate_and_drawn(tmp_path):
    (tmp_path / "z.csv").write_text("1,1,0\n1,1,1\n")
    result = inspect("--z", tmp_path / "z.csv", "--json", "--plot", tmp_path / "z.svg")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["properties"]["feasible"]) == (0, False)
    assert found["witnesses"]["feasible"]["weights"] == ["-1", "1"]
    assert "clique tree" in (tmp_path / "z.svg").read_text()


def test_bad_input_has_status_2(tmp_path):
    (tmp_path / "z.csv").write_text("1,1,1\n0,0,0\n")
    (tmp_path / "m.toml").write_text('format = 1\nkind = "censored"\ncategories = 2\n')
    zero_row, censored = inspect("--z", tmp_path / "z.csv"), inspect(tmp_path / "m.toml")
    assert (zero_row.exit_code, censored.exit_code) == (2, 2)
    assert "row 2" in zero_row.output
    assert "needs a fixed ratio" in censored.output
