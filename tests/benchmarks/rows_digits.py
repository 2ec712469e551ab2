"""Proven digits at large counts: fixed inputs, then the same shapes with seeded counts."""

import random
from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
from row import Row
from support.enclosures import hermite_integral
from workloads import chain, named

import symbayes as sb

HALF = Fraction(1, 2)


def band_integral(b, G, n):
    """A three-wide band by Gauss-Legendre in the root of each Gamma variable, in doubles.

    Returns Carlson's R, and the mean and sd of the last component.
    """
    size, b, rates = len(G), float(b), np.array(G, dtype=float)
    top = (3 * max(n)) ** 0.5 + 6
    s, w = np.polynomial.legendre.leggauss(int(4 * top) + 20)
    s = (s + 1) * top / 2
    g, own = s * s, np.log(w * top) + (2 * b - 1) * np.log(s) - s * s

    def log_sum(logs):
        return np.log(np.exp(logs - logs.max(axis=0)).sum(axis=0)) + logs.max(axis=0)

    message = own[:, None] + own + n[0] * np.log(rates[0, 0] * g[:, None] + rates[1, 0] * g)
    for j in range(1, size - 1):
        form = rates[j - 1, j] * g[:, None, None] + rates[j, j] * g[:, None] + rates[j + 1, j] * g
        message = log_sum(message[..., None] + n[j] * np.log(form)) + own
    last = log_sum(message + n[-1] * np.log(rates[-2, -1] * g[:, None] + rates[-1, -1] * g))
    mass, odds = size * b + sum(n), np.exp(last - log_sum(last))
    mean, square = odds @ g / mass, odds @ g**2 / (mass * (mass + 1))
    value = mpmath.exp(log_sum(last)) / mpmath.rf(size * b, sum(n)) / mpmath.gamma(b) ** size
    return value, mean, (square - mean**2) ** 0.5


def agrees(digits, expected, value):
    with mpmath.workdps(60):
        return (
            abs(value / mpmath.mpf(expected() if callable(expected) else expected) - 1)
            < 10.0**-digits
        )


def shuffled(rng, G, n):
    order = rng.sample(range(len(n)), len(n))
    return [[row[j] for j in order] for row in rng.sample(G, len(G))], [n[j] for j in order]


def reference(name, b, G, n):
    return band_integral(b, G, n)[0] if "smooth" in name else hermite_integral([b] * len(G), G, n)


def spreads(G, n):
    reports = {f"y{j}": dict(enumerate(column, 1)) for j, column in enumerate(zip(*G, strict=True))}
    model = sb.CensoredModel(len(G), reports=reports)
    posterior = model.posterior(dict(zip(reports, n, strict=True)))
    return list(posterior.mean(digits=8)), list(posterior.sd(digits=8))


def spreads_agree(G, n, found):
    (means, sds), (_, mean, sd) = found, band_integral(1, G, n)
    return agrees(8, 1, sum(means)) and agrees(8, mean, means[-1]) and agrees(8, sd, sds[-1])


def hermite_sds(G, n):
    """Under a flat prior, by a Gauss-Hermite rule at the mode in long doubles."""
    rates, n, size = np.array(G, dtype=float), np.array(n, dtype=float), len(G) - 1
    mode = np.ones(len(G))
    for _ in range(3000):
        mode *= rates @ (n / (mode @ rates)) / n.sum()
    slopes = (rates[:-1] - rates[-1]) / (mode @ rates)
    root = np.linalg.cholesky(np.linalg.inv(slopes * n @ slopes.T))
    nodes, weights = np.polynomial.hermite_e.hermegauss(14)
    picks = np.indices([len(nodes)] * size).reshape(size, -1).T
    steps = (nodes[picks] @ root.T).astype(np.longdouble)
    logs = np.log1p(steps @ slopes) @ n + (nodes[picks] ** 2).sum(axis=1) / 2
    odds = weights[picks].prod(axis=1) * np.exp(logs)
    steps = np.column_stack([steps, -steps.sum(axis=1)])
    return np.sqrt(odds @ (steps - odds @ steps / odds.sum()) ** 2 / odds.sum()).astype(float)


def sds_agree(G, n, found):
    return all(map(partial(agrees, 8), hermite_sds(G, n), found[1]))


def last_lambda(scale):
    Z, counts = chain(4, scale)
    posterior = sb.FixedRatioModel(Z).posterior(counts)
    return posterior.mean("lambda_9", digits=15)


def rows(seed):
    rng = random.Random(seed)
    for name, scale, digits, seconds, expected in [
        ("linkage", 10**7, 30, 0.05, "4.8757900124984553546985285308435308e+292645432"),
        ("theta", 10**7, 30, 0.2, "1.3518602739005564720300107957404354e-272852321"),
        ("crime", 10**6, 10, 1, "1.7791986439364098e-244292124"),
        ("generic3", 10**6, 15, 1, "6.02461209438297898121e-7266998"),
        ("smooth30", 10, 8, 0.3, "2.950462449e-2479"),
        ("smooth12", 100, 8, 5, "1.779784974e-7110"),
    ]:
        title, (_, G, n) = f"{name}_x{scale}, {digits} digits", named(f"{name}_x{scale}")
        run = partial(sb.carlson_r, [1] * len(G), G, n, digits)
        yield Row(title, run, partial(agrees, digits, expected), seconds)
        other = [round(count * rng.uniform(0.8, 1.2)) for count in n]
        run = partial(sb.carlson_r, [HALF] * len(G), *shuffled(rng, G, other), digits)
        check = partial(agrees, digits, partial(reference, name, HALF, G, other))
        yield Row(f"{title}: shuffled, other counts, b = 1/2", run, check, seconds)
    _, G, n = named("smooth30_x10")
    title = "smooth30_x10, 8 digits: every mean and sd"
    yield Row(title, partial(spreads, G, n), partial(spreads_agree, G, n), 2)
    for name in "generic5_x1000", "generic5_x1000000":
        _, G, n = named(name)
        title = f"{name}, 8 digits: every mean and sd"
        yield Row(title, partial(spreads, G, n), partial(sds_agree, G, n), 3)
    title = "chain(4, 10000000), 15 digits: mean of the last lambda"
    yield Row(title, partial(last_lambda, 10**7), partial(agrees, 15, "0.451046150219598344"), 2)
