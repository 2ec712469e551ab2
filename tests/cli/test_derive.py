from click.testing import CliRunner

from symbayes.cli.main import cli


def run(*arguments):
    return CliRunner().invoke(cli, ["derive", *map(str, arguments)])


def test_text_is_the_default_and_counts_are_symbols():
    result = run("example-4.2")
    assert result.exit_code == 0
    assert "2F1(-r_7" in result.output


def test_numbers_keeps_the_counts():
    result = run("example-4.2", "--numbers")
    assert "r_7" not in result.output
    assert "E[lambda_1] ~= 0." in result.output


def test_the_format_follows_the_option_or_else_the_suffix(tmp_path):
    (tmp_path / "z.csv").write_text("type,50% & up_,b,c\nx,1,1,0\ny,0,1/2,1\n")
    z = tmp_path / "z.csv"
    assert run("--z", z, "--labels", "-o", tmp_path / "out.tex").exit_code == 0
    latex = (tmp_path / "out.tex").read_text()
    assert latex.startswith(r"\documentclass") and r"\text{50}\%" in latex
    assert "$$" in run("--z", z, "--format", "markdown").output


def test_bad_input(tmp_path):
    assert run("example-4.2", "--format", "pdf").exit_code == 2
    assert run(tmp_path / "missing.toml").exit_code == 2
