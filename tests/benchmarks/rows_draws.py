"""Modes, draws and checks on fresh random counts."""

import numpy as np
from row import Row

import symbayes as sb


def censored(forms, counts):
    names = [f"u{i}" for i in range(forms.shape[1])]
    texts = (" + ".join(f"{c}*{u}" for c, u in zip(row, names, strict=True) if c) for row in forms)
    factors = list(zip(texts, counts, strict=True))
    return sb.posterior(sb.Dirichlet(dict.fromkeys(names, 1)), factors)


def mode_row(rng, size):
    forms = np.vstack([np.eye(size, dtype=int), rng.integers(0, 3, (size, size)) + 1])
    counts = rng.integers(1, 10**6, len(forms))

    def is_stationary(mode):
        slopes = (counts / (forms @ np.array(mode, float))) @ forms
        return np.allclose(slopes, counts.sum(), 1e-10)

    name = f"mode of {size} categories, 100 digits"
    return Row(name, lambda: censored(forms, counts).mode(digits=100), is_stationary, 1)


def draws_row(rng, scale, seconds):
    forms = np.vstack([np.eye(3, dtype=int), [[2, 1, 0], [0, 1, 3], [1, 0, 1]]])
    counts = rng.integers(2, 10, len(forms)) * scale

    def agrees_with_a_grid(draws):
        x = draws.values()
        mean, spread = x.mean(axis=0), 8 * x.std(axis=0)
        a, b = np.meshgrid(*np.linspace(mean - spread, mean + spread, 800).T[:2])
        points = np.stack([a, b, 1 - a - b]).reshape(3, -1)
        points = points[:, (points > 0).all(axis=0)]
        heights = counts @ np.log(forms @ points)
        truth = np.average(points[0], weights=np.exp(heights - heights.max()))
        return abs(draws.mean("u0") - truth) < 5 * draws.mean("u0").standard_error

    name = f"10,000 draws, three categories, counts x {scale:,}"
    return Row(
        name, lambda: censored(forms, counts).sample(10_000, seed=0), agrees_with_a_grid, seconds
    )


def check_row(rng):
    counts = rng.integers(0, 50, 30)
    draws = rng.dirichlet(counts + 1, (4, 1000))
    post = censored(np.eye(30, dtype=int), counts)
    return Row("check 4,000 draws of 30 variables", lambda: sb.check(post, draws), bool, 1)


def rows(seed):
    rng = np.random.default_rng(seed)
    yield mode_row(rng, 20)
    yield draws_row(rng, 1, 0.1)
    yield draws_row(rng, 10**7, 2)
    yield check_row(rng)
