"""The densities of theta's conjugate family, in all coordinates but the last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy

from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand
from symbayes.engine.request import Request
from symbayes.errors import InputError
from symbayes.models.dirichlet import Dirichlet
from symbayes.models.priors import Conjugate, conjugate, total_of
from symbayes.numbers.labelled import read_vector
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, is_negative, normal, to_sympy
from symbayes.numbers.text import quoted
from symbayes.posterior.precision import evaluate


def density(prior: Dirichlet | Conjugate, at: Any, of: str, digits: int | None) -> Any:
    """Equations (2.2) and (2.5), and for theta = G alpha that of alpha over |det G|."""
    if of not in ("theta", "alpha"):
        raise InputError(f'a density is of "theta" or of "alpha", not of {quoted(of)}')
    if isinstance(prior, Dirichlet):
        size = len(at) if len(prior.values) == 1 and hasattr(at, "__len__") else len(prior.values)
        prior = conjugate(prior, prior.names or [str(i + 1) for i in range(size)])
    layout = prior.vectors().get(of, prior.vectors()["theta"])
    if at is None:
        if digits is not None:
            raise InputError("digits need a point: give one, or leave digits out for the formula")
        point = [sympy.Symbol(name) for name in layout.variables]
    else:
        point = read_vector(at, layout.labels, "the point")
        if (total := total_of(point)) != 1:
            raise InputError(f"the point: its coordinates sum to {quoted(total)}, not 1")
    jacobian = normal(1)
    if of == "theta" and prior.filter is not None:
        point, jacobian = _unfiltered(prior, point)
    integrand, alpha = prior.integrand(), dict(zip(prior.alphas, point, strict=True))
    kernel = [(alpha[name], normal(b - 1)) for name, b in integrand.parameters.items()]
    kernel += [(normal(form.evaluate(alpha)), n) for form, n in integrand.factors]
    if any(map(is_negative, point)):
        kernel = [(normal(0), normal(1))]
    if any(base == 0 and is_negative(power) for base, power in kernel):
        raise InputError("the point: the density is infinite or undefined there, on the boundary")
    formula = sympy.Mul(*(to_sympy(x) ** to_sympy(n) for x, n in kernel)) if at is None else None
    weights = [(jacobian, normal(-1)), *(kernel if formula is None else ())]
    top = Integral(Integrand((), tuple((Polynomial.constant(x), n) for x, n in weights)))
    bottom = Integral(integrand)
    (value,) = evaluate(lambda request: [ratio([top], [bottom], request)], digits, Request())
    return value if formula is None else value * formula


def _unfiltered(prior: Conjugate, theta: Sequence[Scalar]) -> tuple[list[Scalar], Scalar]:
    """Alpha, and |det G|. As G keeps sums, that is also its Jacobian on the simplex."""
    G = sympy.Matrix(prior.G.tolist())
    determinant = G.det(method="domain-ge") if G.is_square else 0
    if determinant == 0:
        raise InputError('G is not invertible, so ask for the density of alpha, with of="alpha"')
    alpha = G.inv() * sympy.Matrix(list(map(to_sympy, theta)))
    return list(map(normal, alpha)), normal(abs(determinant))
