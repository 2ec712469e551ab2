"""Every command as a process of its own, on a small and a large input, beside the library."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from fractions import Fraction
from functools import partial
from math import factorial, isclose, log, prod
from pathlib import Path
from random import Random
from time import perf_counter

import numpy as np
import workloads
from flint import fmpq, fmpq_mpoly_ctx, fmpq_poly
from row import Row
from rows_digits import band_integral
from rows_ratio import PROPERTIES, beta_means, splits, tree
from support.enclosures import hermite_integral
from timing import Measured, Seconds

import symbayes as sb
from symbayes.files.tables import read_matrix_file
from symbayes.reference import vectors

# A process inherits its parent's peak memory, so a small one starts the command and measures it.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - started
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
"""
_FOLDER = tempfile.TemporaryDirectory()


def command(*arguments, status=0):
    words = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "symbayes", *arguments]
    # An installed package has its bytecode, so a run that had to compile any does not count.
    cache = Path(_FOLDER.name, "bytecode")
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(cache)}
    compiled = set(cache.rglob("*.pyc"))
    run = partial(subprocess.run, words, capture_output=True, text=True, check=True, env=env)
    done = run()
    if set(cache.rglob("*.pyc")) != compiled:
        done = run()
    found, seconds, megabytes = map(float, done.stderr.split()[-3:])
    if found != status:
        raise RuntimeError(done.stderr)
    value = json.loads(done.stdout) if done.stdout.startswith("{") else done.stdout
    return Measured(value, seconds, megabytes)


def row(name, arguments, check, library, status=0):
    def in_library():
        started = perf_counter()
        library()
        return Seconds(perf_counter() - started)

    run = partial(command, *arguments, status=status)
    return Row(f"symbayes {arguments[0]}, {name}", run, check, peers={"the library": in_library})


def written(suffix, lines):
    with tempfile.NamedTemporaryFile("w", suffix=suffix, dir=_FOLDER.name, delete=False) as file:
        file.writelines(f"{line}\n" for line in lines)
    return file.name


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(v)}' for key, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return str(value) if isinstance(value, int) else f'"{value}"'


def model(kind, **keys):
    keys = {"format": 1, "kind": kind, **keys}
    return written(".toml", (f"{key} = {toml(value)}" for key, value in keys.items()))


def posterior(path, counts=None):
    return sb.load(path, counts).posterior()


def moments(post, *names, digits=None):
    return [(post.sd(of, digits), post.mean(of, digits)) for of in names or [None]]


def column(report, key, form="decimal"):
    return [Fraction(quantity[key][form]) for quantity in report["quantities"]]


def dirichlet_means(counts):
    total = sum(counts) + len(counts)
    return [Fraction(count + 1, total) for count in counts]


def fit_observations(rng, size, total):
    labels = [f"brand{i}" for i in range(size)]
    seen = rng.choices(labels, k=total)
    path, counts = model("censored", categories=labels), written(".csv", ["brand", *seen])
    means = dirichlet_means(list(map(Counter(seen).__getitem__, labels)))
    return row(
        f"exact, {total:,} observations of {size:,} categories",
        ["fit", path, "--counts", counts, "--exact", "--json"],
        lambda report: column(report, "mean", "exact") == means,
        lambda: moments(posterior(path, counts)),
    )


def fit_polynomial(rng, scale):
    a, b, c = (rng.randint(scale, 2 * scale) for _ in range(3))
    path = model("polynomial", beta={"p": [1, 1]}, factors={"2 + p": a, "1 - p": b, "p": c})

    def check(report):
        p = fmpq_poly([0, 1])
        density = (2 + p) ** a * (1 - p) ** b * p**c
        mean = (p * density).integral()(1) / density.integral()(1)
        return fmpq(report["quantities"][0]["mean"]["exact"]) == mean

    arguments = ["fit", path, "--exact", "--json"]
    name = f"exact, polynomial, N = {a + b + c:,}"
    return row(name, arguments, check, lambda: moments(posterior(path)))


def fit_smoothed(rng, size, scale):
    counts = [rng.randint(3 * scale, 12 * scale) for _ in range(size)]
    path = model("censored", categories=size, H=workloads.band(size), counts=counts)

    def check(report):
        found = column(report, "mean")[-1], column(report, "sd")[-1]
        _, *expected = band_integral(1, workloads.band(size), counts)
        return all(map(partial(isclose, rel_tol=1e-7), found, expected))

    arguments = ["fit", path, "--digits", "8", "--json"]
    name = f"8 digits, a band of {size}, N = {sum(counts):,}"
    return row(name, arguments, check, lambda: moments(posterior(path), digits=8))


def fit_ratio(rng, scale):
    Z = workloads.EXAMPLE_4_2
    n = [rng.randint(scale, 2 * scale) for _ in Z[0]]
    path = model("fixed-ratio", Z=Z, counts=n)

    def check(report):
        # The first column of Z is theta_1 alone.
        top, bottom = (hermite_integral([1] * 4, Z, [n[0] + more, *n[1:]]) for more in (1, 0))
        return isclose(column(report, "mean")[0], top / bottom, rel_tol=1e-6)

    def library():
        moments(posterior(path), "theta", "lambda", "psi", digits=8)

    return row(f"fixed ratio, N = {sum(n):,}", ["fit", path, "--json"], check, library)


def beta_quantile(level, a, b):
    x = a / (a + b) * np.linspace(max(1e-9, 1 - 15 / a**0.5), 1 + 15 / a**0.5, 10**6)
    x = x[x < 1]
    logs = (a - 1) * np.log(x) + (b - 1) * np.log1p(-x)
    odds = np.exp(logs - logs.max())
    return np.interp(level * odds.sum(), odds.cumsum() - odds / 2, x)


def fit_events(rng, size, scale):
    count = rng.randint(scale, 2 * scale)
    path = model("censored", categories=size, counts=[count] * size)
    order = " > ".join(f"theta_{i + 1}" for i in rng.sample(range(size), size))

    def check(report):
        chance = float(report["probabilities"][order]["decimal"])
        lower = beta_quantile(0.05, count + 1, (size - 1) * (count + 1))
        found = [chance * factorial(size), *(end / lower for end in column(report, "lower"))]
        return np.allclose(found, 1, 1e-6, 0)

    def library():
        post = posterior(path)
        post.probability(order, 8)
        return [post.marginal(f"theta_{i + 1}").interval("0.9", digits=8) for i in range(size)]

    arguments = ["fit", path, "--probability", order, "--interval", "0.9", "--json"]
    return row(f"intervals and an order of {size}, N = {size * count:,}", arguments, check, library)


def inspect(rng, size):
    path = written(
        ".csv", (f"x{i},y{j},{z}" for i, r in tree(rng, size).items() for j, z in r.items())
    )

    def check(report):
        answers = [report["properties"][name] for name in PROPERTIES.split()]
        return answers == [False] + [True] * 6 and report["dimension"] == size + 1

    def library():
        return sb.structure(read_matrix_file(path, "Z")).report().to_dict()

    return row(f"a tree of {size:,} rows", ["inspect", "--z", path, "--json"], check, library)


def derive(rng, size):
    z, paths = splits(rng, size)
    counts = [rng.randrange(100) for _ in paths]
    path = model("fixed-ratio", Z=[[r.get(j, 0) for j in paths] for r in z], counts=counts)

    def check(text):
        found = dict(re.findall(r"E\[lambda_(\d+)\][^E]*?~=\s+(\S+)", text))
        means = enumerate(beta_means(paths, counts), 1)
        return all(isclose(float(found[str(j)]), mean) for j, mean in means)

    def library():
        return sb.derive(posterior(path), numbers=True).to_text()

    return row(f"a product form of {size} rows", ["derive", path, "--numbers"], check, library)


def verify(rng, size):
    counts = [rng.randrange(10**4) for _ in range(size)]
    truths = [i != size // 2 for i in range(size)]
    claims = [
        {"query": f"mean(theta_{i + 1})", "figure": f"{mean * (1 if truths[i] else 1.001):.7e}"}
        for i, mean in enumerate(map(float, dirichlet_means(counts)))
    ]
    path = model("censored", categories=size, counts=counts, claims=claims)
    return row(
        f"{size:,} claims, one of them false",
        ["verify", path, "--json"],
        lambda report: [claim["agrees"] for claim in report["claims"]] == truths,
        lambda: sb.verify(sb.load(path)),
        status=1,
    )


def expanded_constant(vector):
    blocks = [{v["variable"]: fmpq(v["parameter"]) for v in b} for b in vector["model"]["blocks"]]
    ring = fmpq_mpoly_ctx.get([name for block in blocks for name in block])
    total = ring.constant(1)
    for outcome, count in zip(vector["model"]["outcomes"], vector["counts"], strict=True):
        terms = {
            tuple(term["exponents"].get(name, 0) for name in ring.names()): fmpq(
                term["coefficient"]
            )
            for term in outcome["terms"]
        }
        total *= ring.from_dict(terms) ** count

    def rising(start, length):
        return prod(start + i for i in range(length))

    def moment(exponents):
        of = dict(zip(ring.names(), exponents, strict=True))
        top = prod(rising(b, of[name]) for block in blocks for name, b in block.items())
        return fmpq(top) / prod(rising(sum(b.values()), sum(map(of.get, b))) for b in blocks)

    return sum(c * moment(exponents) for exponents, c in total.terms())


def reference(rng, grades):
    seed = rng.randrange(10**6)

    def check(report):
        easiest = [vector for vector in report["vectors"] if vector["grade"] == 1]
        agree = (fmpq(v["values"][0]["exact"]) == expanded_constant(v) for v in easiest)
        return {vector["grade"] for vector in report["vectors"]} == set(grades) and all(agree)

    arguments = ["reference", f"--seed={seed}", *(f"--grade={grade}" for grade in grades)]
    return row(
        f"up to grade {grades[-1]}", arguments, check, partial(vectors.reference, seed, (), grades)
    )


def check_draws(rng, size, length):
    counts = [rng.randrange(50) for _ in range(size)]
    draws = np.random.default_rng(rng.randrange(10**6)).dirichlet(np.add(counts, 1), (4, length))
    draws[..., 0] += draws[..., 0].std()
    path, header = model("censored", categories=size, counts=counts), range(1, size + 1)
    chains = [written(".csv", []) for _ in draws]
    for name, chain in zip(chains, draws, strict=True):
        np.savetxt(
            name, chain, "%.8g", ",", header=",".join(f"theta.{i}" for i in header), comments=""
        )

    def check(report):
        means = [each["truth"] for each in report["comparisons"] if each["statistic"] == "mean"]
        failed = {c["variable"] for c in report["comparisons"] if abs(c["z"]) > report["threshold"]}
        return failed == {"theta_1"} and np.allclose(
            means, np.array(dirichlet_means(counts), float)
        )

    return row(
        f"{4 * length:,} draws of {size} variables, one of them biased",
        ["check", path, *chains, "--level", "1e-6", "--json"],
        check,
        lambda: sb.check(posterior(path), {"theta": draws}),
        status=1,
    )


def export(rng, size):
    weights = [[rng.randint(1, 99) for _ in range(size)] for _ in range(size)]
    H = [[Fraction(weight, sum(each)) for weight in each] for each in weights]
    counts = [rng.randint(1, 1000) for _ in H]
    path = model("censored", categories=size, H=H, counts=counts)
    point = [rng.random() for _ in H]

    def check(program):
        forms = re.findall(r"powers\[\d+\] \* log\((.*)\)", program["code"])
        terms = (re.findall(r"(\S+) \* block_1\[(\d+)\]", form) for form in forms)
        logs = [log(sum(float(c) * point[int(i) - 1] for c, i in each)) for each in terms]
        expected = np.log(point @ np.array(H, float)) @ counts
        return isclose(np.dot(logs, program["data"]["powers"]), expected)

    def library():
        return sb.export(posterior(path))

    return row(f"a dense {size} x {size} matrix", ["export", path, "--json"], check, library)


SIZES = {
    fit_observations: [(3, 100), (2000, 10**6)],
    fit_polynomial: [(50,), (5000,)],
    fit_smoothed: [(4, 1), (30, 10)],
    fit_ratio: [(300,), (10**8,)],
    fit_events: [(3, 10), (12, 10**7)],
    inspect: [(5,), (1500,)],
    derive: [(3,), (25,)],
    verify: [(3,), (2000,)],
    reference: [([1],), ([1, 2, 3],)],
    check_draws: [(3, 250), (50, 10_000)],
    export: [(3,), (200,)],
}


def rows(seed):
    def decimals(text):
        return [word for word in text.split() if word.startswith("0.")]

    yield Row("symbayes --help", partial(command, "--help"), lambda text: "fit" in text, 0.2)
    expected = decimals((Path(__file__).parents[2] / "examples" / "example_4_2.txt").read_text())
    run = partial(command, "fit", "example-4.2")
    yield Row("symbayes fit, Example 4.2", run, lambda text: decimals(text) == expected, 1.2)
    rng = Random(seed)
    for make, sizes in SIZES.items():
        yield from (make(rng, *size) for size in sizes)
