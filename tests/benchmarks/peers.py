"""Other ways to get Carlson's R. Each returns a value that the row's check also judges."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from fractions import Fraction
from importlib.util import find_spec
from math import factorial, lcm, prod
from pathlib import Path

import sympy
from flint import fmpq, fmpz, fmpz_mpoly_ctx
from timing import Seconds


def _whole_columns(G, n):
    """Columns of integers, and the factor that undoes their scaling."""
    columns, scale = [], fmpq(1)
    for column, power in zip(zip(*G, strict=True), n, strict=True):
        common = lcm(*(Fraction(entry).denominator for entry in column))
        columns.append([int(entry * common) for entry in column])
        scale /= fmpz(common) ** power
    return columns, scale


def _multiply_out(generators, columns, n):
    forms = (sum(c * u for c, u in zip(column, generators, strict=True)) for column in columns)
    return prod(form**power for form, power in zip(forms, n, strict=True))


def _integrate(terms, degrees, b, n):
    """Dirichlet moments from tables, in integers until the last division."""
    unit = lcm(*(Fraction(each).denominator for each in b))

    def table(start, length):
        values = [fmpz(1)]
        for i in range(length):
            values.append(values[-1] * (int(start * unit) + unit * i))
        return values

    tables = [table(start, int(degree)) for start, degree in zip(b, degrees, strict=True)]
    total = sum(prod(map(list.__getitem__, tables, e), start=c) for e, c in terms)
    return fmpq(total, table(sum(b), sum(n))[-1])


def flint_expansion(b, G, n):
    """The baseline: what an expert would write in ten minutes."""
    columns, scale = _whole_columns(G, n)
    expanded = _multiply_out(fmpz_mpoly_ctx.get(("u", len(b)), "lex").gens(), columns, n)
    return _integrate(expanded.terms(), expanded.degrees(), b, n) * scale


def sympy_ring(b, G, n):
    columns, scale = _whole_columns(G, n)
    _, *generators = sympy.ring([f"u{i}" for i in range(len(b))], sympy.ZZ)
    expanded = _multiply_out(generators, columns, n)
    return _integrate(expanded.items(), expanded.degrees(), b, n) * scale


def _latte_folder():
    packaged = Path(sysconfig.get_path("purelib")) / "sage_wheels" / "bin" / "integrate"
    found = shutil.which("integrate") or (packaged if packaged.exists() else None)
    return found and Path(found).parent


def _latte(dimension, option, integrand, *more):
    """Over the solid simplex."""
    walls = [[1] + [-1] * dimension]
    walls += [[0] + [int(i == j) for j in range(dimension)] for i in range(dimension)]
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"{dimension + 1} {dimension + 1}", *(" ".join(map(str, w)) for w in walls)]
        Path(folder, "simplex").write_text("\n".join(lines) + "\n")
        Path(folder, "integrand").write_text(integrand + "\n")
        output = subprocess.run(
            ["integrate", "--valuation=integrate", f"--{option}=integrand", *more, "simplex"],
            cwd=folder,
            env=os.environ | {"PATH": f"{_latte_folder()}{os.pathsep}{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    return fmpq(re.search(r"Answer: *(\S+)", output)[1])


def latte_products(b, G, n):
    (columns, scale), k = _whole_columns(G, n), len(b)
    integrand = str([[1, [list(pair) for pair in zip(n, columns, strict=True)]]]).replace(" ", "")
    return _latte(k, "product-linear-forms", integrand) * scale * factorial(k - 1) * (sum(n) + k)


def latte_monomials(b, G, n):
    (columns, scale), k = _whole_columns(G, n), len(b)
    free = fmpz_mpoly_ctx.get(("u", k - 1), "lex").gens()
    terms = _multiply_out([*free, 1 - sum(free)], columns, n).terms()
    integrand = "[" + ",".join(f"[{c},[{','.join(map(str, e))}]]" for e, c in terms) + "]"
    return _latte(k - 1, "monomials", integrand, "--triangulate") * scale * factorial(k - 1)


_CUBATURE = """
G <- matrix(c({entries}), nrow = {k}, byrow = TRUE); n <- c({counts}); k <- {k}
logs <- function(x) {{
  left <- rbind(1, matrix(apply(1 - x, 2, cumprod), nrow = k - 1))
  u <- left * rbind(x, 1)
  colSums(n * log(crossprod(G, u))) + colSums(log(left[-k, , drop = FALSE]))
}}
top <- optim(rep(0, k - 1), function(t) -logs(matrix(plogis(t))), method = "BFGS")$value
found <- cubature::hcubature(function(x) matrix(exp(logs(x) + top), nrow = 1), rep(0, k - 1),
  rep(1, k - 1), tol = 1e-6, absError = 0, vectorInterface = TRUE)
cat(sprintf("%.15g", log(found$integral) - top + lfactorial(k - 1)))
"""


def r_cubature(b, G, n):
    """Six digits, unproven. Vectorised and rescaled at the mode, which is its best case."""
    entries = ",".join(str(float(entry)) for row in G for entry in row)
    script = _CUBATURE.format(entries=entries, k=len(b), counts=",".join(map(str, n)))
    run = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True)
    return sympy.exp(sympy.Float(run.stdout, 20))


def exact_peers(b):
    """Those that are installed. The outside programs know only the flat prior."""
    peers = {"FLINT": flint_expansion, "SymPy": sympy_ring}
    if set(b) == {1} and _latte_folder():
        peers |= {"LattE products": latte_products, "LattE monomials": latte_monomials}
    if set(b) == {1} and shutil.which("Rscript"):
        peers["R cubature"] = r_cubature
    return peers


HAS_PYMC = bool(find_spec("pymc") and find_spec("nutpie"))


def pymc_seconds(b, G, n):
    """Sampling time for a relative standard error of 1e-3 in every mean, compiling left out.

    A run of 4,000 draws is timed, and scaled by how many more draws its errors call for.
    """
    from time import perf_counter

    import arviz
    import numpy as np
    import nutpie
    import pymc

    with pymc.Model() as model:
        u = pymc.Dirichlet("u", np.array(b, dtype=float))
        pymc.Potential("data", pymc.math.log(u @ np.array(G, dtype=float)) @ np.array(n))
    compiled = nutpie.compile_pymc_model(model)
    started = perf_counter()
    trace = nutpie.sample(compiled, draws=1000, chains=4, cores=1, seed=1, progress_bar=False)
    seconds = perf_counter() - started
    draws = np.moveaxis(trace.posterior["u"].values, 2, 0)
    worst = max(np.asarray(arviz.mcse(each)).item() / each.mean() for each in draws)
    return Seconds(seconds * max(1, (worst / 1e-3) ** 2))
