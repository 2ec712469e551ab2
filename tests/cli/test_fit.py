import json
import os
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import psutil
import pytest
import sympy
from click.testing import CliRunner

from symbayes.cli import fitting, work
from symbayes.cli.main import cli
from symbayes.errors import TooExpensiveError

EXAMPLES = Path(__file__).parents[2] / "examples"
LINKAGE = """format = 1
kind = "polynomial"
beta = {{p = [1, 1]}}
factors = {{"2 + p" = {}, "1 - p" = {}, p = {}}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("Z.csv").write_text(",u,v,w\nx1,1,1,\nx2,,1,1")
    Path("n.csv").write_text("w,3\nu,1\nv,2")
    Path("small.toml").write_text(LINKAGE.format(1, 0, 0))


def fit(*arguments, status=0, **options):
    result = CliRunner().invoke(
        cli, ["fit", *map(str, arguments)], catch_exceptions=False, **options
    )
    assert result.exit_code == status, result.output
    assert not (status and result.stdout)
    return result.stderr if status else result.stdout


def found(*arguments):
    data = json.loads(fit(*arguments, "--json"))
    return data | {each["name"]: each for each in data["quantities"]}


@pytest.mark.parametrize("name", ["example_4_1", "example_4_2"])
def test_examples_print_what_lies_beside_them(name):
    assert fit(EXAMPLES / f"{name}.toml") == (EXAMPLES / f"{name}.txt").read_text()


def test_example_4_1_against_direct_integration():
    t = sympy.Symbol("t")
    # lambda = (1 - t, t, 1 - t/2, st/2, (1 - s)t/2), whose Jacobian is proportional to t.
    density = sympy.Poly(t * (1 - t) ** 7 * t**12 * (1 - t / 2) ** 9 * t**20)
    mean = (density * t).integrate().eval(1) / density.integrate().eval(1)
    data = found(EXAMPLES / "example_4_1.toml")
    assert (data["method"], data["lambda_2"]["mean"]["exact"]) == ("exact", str(mean))


def test_the_built_in_example_is_example_4_2():
    ours, theirs = found("example-4.2"), found(EXAMPLES / "example_4_2.toml")
    assert [q["mean"] for q in ours["quantities"]] == [q["mean"] for q in theirs["quantities"]]


def test_tables_give_beta_moments():
    text = fit("--z", "Z.csv", "--counts", "-", "--of", "lambda", input="w,3\nu,1\nv,2")
    # Beta(3, 5) has the variance 5/192.
    assert "lambda_2  v      0.375000  0.161374  3/8\n" in text and "Exact" in text
    data = found("--z", "Z.csv", "--counts", "n.csv", "--digits", 30)
    assert data["method"] == "proven"
    assert data["lambda_2"]["mean"] == {"exact": None, "decimal": "0.375" + "0" * 27}


@pytest.mark.parametrize("counts", ["zeros.csv", "-"])
def test_counts_replace_those_of_a_model_file(counts):
    Path("zeros.csv").write_text("0,0,0,0,0,0,0")
    text = fit("example-4.2", "--counts", counts, "--of", "theta_1", input="0,0,0,0,0,0,0")
    assert "1/4\n" in text


def test_large_counts_get_proven_digits_unless_exact_ones_are_demanded():
    Path("large.toml").write_text(LINKAGE.format(10**9, 10**9, 0).replace("2 + p", "1 + 3*p"))
    text = fit("large.toml")
    # The density is that of a symmetric Beta on (-1/3, 1), but for a negligible tail.
    assert "p  0.333333" in text and "Proven to 6 digits" in text
    assert "--approximate" in fit("large.toml", "--exact", status=3)


@pytest.mark.parametrize(("most", "sd"), [(3, "0.287"), (0, None)])
def test_a_costly_sd_has_fewer_digits_or_is_left_out(monkeypatch, most, sd):
    covariances = fitting.covariances

    def costly(self, pairs, request):
        if (request.bits or 99) > most * 6:
            raise TooExpensiveError("past the budget")
        return covariances(self, pairs, request)

    monkeypatch.setattr(fitting, "covariances", costly)
    # The density (2 + p)/(5/2) has mean 8/15 and variance 37/450.
    p = found("small.toml")["p"]
    assert p["mean"]["exact"] == "8/15" and p.get("sd", {}).get("decimal") == sd
    assert "budget" in fit("small.toml") and fit("small.toml", "--digits", 6, status=3)


def test_events_and_intervals():
    Path("beta.toml").write_text(LINKAGE.format(0, 0, 1))
    data = found("beta.toml", "--probability", "p > 1/2", "--interval", "50%")
    assert data["probabilities"]["p > 1/2"]["exact"] == "3/4"
    assert float(data["p"]["lower"]["decimal"]) == 0.5
    assert float(data["p"]["upper"]["decimal"]) == pytest.approx(0.75**0.5, rel=1e-7)


@pytest.mark.parametrize("method", ["laplace", "quasi-bayes", "sample"])
def test_an_approximation_says_so(method):
    Path("c.toml").write_text('format = 1\nkind = "censored"\ncategories = 2\ncounts = [299, 99]')
    assert f"Approximate, by {method}" in fit("c.toml", "--approximate", method)
    data = found("c.toml", "--approximate", method)
    assert data["method"] == method and data["theta_1"]["mean"]["exact"] is None
    assert float(data["theta_1"]["mean"]["decimal"]) == pytest.approx(0.75, abs=0.005)
    assert ("standard_error" in data["theta_1"]["mean"]) == (method == "sample")


def test_symbols_give_formulas():
    Path("a.toml").write_text(LINKAGE.format(0, 0, '"n"') + 'symbols = ["n"]')
    assert "(n + 1)/(n + 2)" in fit("a.toml")


def test_huge_exact_values_print():
    Path("huge.toml").write_text(LINKAGE.format(0, 9000, 9000))
    assert len(found("huge.toml")["normalizing_constant"]["exact"]) > 5000
    assert len(fit("huge.toml", "--exact")) > 5000 > len(fit("huge.toml"))


def test_output_files_take_the_format_of_their_name():
    for name in ("out.json", "out.csv", "out.tex"):
        assert fit("small.toml", "-o", name) == ""
    assert Fraction(
        json.loads(Path("out.json").read_text())["quantities"][0]["mean"]["exact"]
    ) == Fraction(8, 15)
    assert "p,0.533333333333333," in Path("out.csv").read_text()
    assert "p & $0.533333$" in Path("out.tex").read_text()


def test_a_plot_is_written():
    fit("small.toml", "--plot", "p.svg")
    assert "<svg" in Path("p.svg").read_text()
    Path("c.toml").write_text('format = 1\nkind = "censored"\ncategories = 2\ncounts = [29, 9]')
    fit("c.toml", "--plot", "p.svg", "--plot-kind", "histogram", "--approximate", "laplace")
    assert all(word in Path("p.svg").read_text() for word in ("Laplace", "38 observations"))


def test_explain_computes_nothing():
    assert "In all: about" in fit("example-4.2", "--explain", "--budget", "1e-9")
    assert json.loads(fit("example-4.2", "--explain", "--json"))[0]["seconds"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either a model file or --z"),
        ("none.toml", "'example-4.2'"),
        ("Z.csv", "after --z or --counts"),
        ("--z n.csv", "row w, column 1"),
        ("--z Z.csv --counts Z.csv", "Z.csv"),
        ("--z Z.csv --counts n.csv -o n.csv", "never overwritten"),
        ("small.toml --of q", "'q' is not a variable"),
        ("small.toml --of 9^9^9", "past the limit"),
        ("small.toml --probability p", "expected < or >"),
        ("small.toml --interval 95", "between 0 and 1"),
        ("small.toml --digits 0", "--digits"),
        ("small.toml --digits 5 --exact", "at most one"),
        ("small.toml --budget nan", "positive"),
        ("small.toml --scheduler tcp://", "tcp://HOST:PORT"),
        ("small.toml --plot p.bmp", ".png"),
        ("small.toml -o out.xlsx", "writes text"),
        ("small.toml --of p²", "powers with ^"),
    ],
)
def test_bad_input_has_status_2(arguments, message):
    assert message in fit(*arguments.split(), status=2)
    assert Path("n.csv").read_text() == "w,3\nu,1\nv,2"


def test_labels_cannot_drive_the_terminal():
    Path("Z.csv").write_text(",\x1b[2Ju,v\nx,1,1")
    assert r"\x1b[2Ju" in fit("--z", "Z.csv", color=True)


def test_workers_change_nothing():
    assert fit("example-4.2", "--jobs", 2) == fit("example-4.2")
    with work.local_workers(2) as executor:
        assert list(executor.map(abs, [-1, 2])) == [1, 2]


def test_an_exception_ends_the_workers():
    with pytest.raises(KeyboardInterrupt), work.local_workers(1) as executor:
        worker = executor.submit(os.getpid).result()
        futures = [executor.submit(time.sleep, 600) for _ in range(9)]
        futures[-1].cancel()
        raise KeyboardInterrupt
    assert not psutil.pid_exists(worker)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
@pytest.mark.parametrize("send", ["killpg", "kill"])
def test_ctrl_c_ends_the_command_and_its_busy_workers_silently(send):
    Path("long.toml").write_text(LINKAGE.format(2 * 10**7, 10**7, 10**7))
    options = ["long.toml", "--exact", "--budget", "1e4", "--jobs", "2"]
    command = psutil.Popen(
        [sys.executable, "-m", "symbayes", "fit", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    while sum(child.cpu_times().user > 1 for child in command.children()) < 2:
        assert command.poll() is None
        time.sleep(0.05)
    getattr(os, send)(command.pid, signal.SIGINT)
    # The pipes close only when every process that inherited them has ended.
    assert command.communicate() == (b"", b"")
    assert command.returncode == -signal.SIGINT


def test_a_cluster_is_reached_by_its_address():
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        assert fit("small.toml", "--scheduler", cluster.scheduler_address) == fit("small.toml")
        with work.cluster(cluster.scheduler_address) as executor:
            assert executor.submit(abs, -1).result() == 1


def test_progress_shows_only_on_long_work(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with work.progress_bar as report:
        report("quick", 0.1)
        report.since -= 10
        report("[slow]", 0.5)
    shown = capsys.readouterr()
    assert "[slow]" in shown.err and "50%" in shown.err and "quick" not in shown.err
    assert not shown.out


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [("--help", "flint mpmath rich"), ("fit example-4.2", "sympy networkx pandas loky rich")],
)
def test_slow_libraries_stay_unloaded(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "symbayes", *arguments.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded and loaded.isdisjoint(unwanted.split())
