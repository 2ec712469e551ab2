"""A marginal density as a SymPy expression."""

from __future__ import annotations

from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

from flint import fmpq, fmpq_mat

from symbayes.engine.factoring import is_linear
from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand, is_count
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import to_sympy
from symbayes.numbers.text import quoted
from symbayes.posterior.events.changes import absorbed, substituted
from symbayes.posterior.events.conditions import blocks_of, slopes
from symbayes.posterior.events.law import FAILURES, scaled

if TYPE_CHECKING:
    from symbayes.posterior.events.marginal import Marginal

_MOST_POINTS = 400


def density(marginal: Marginal, x: Any) -> Any:
    low, high = map(to_sympy, marginal.ends)
    position = (x - low) / (high - low)
    view, request = marginal.law.view, marginal.request
    # With one free parameter the density stays a product, where a mixture would be long.
    is_product = len(view) == 1 and view[0].integrand.dimension == 1
    if not is_product and (betas := marginal.betas(request, request.budget.seconds)):
        formula = betas.expression(position) / (high - low)
    elif (own := _own_density(marginal, position)) is not None:
        formula = own / (high - low)
    else:
        return _piecewise(marginal, x)
    return exact(formula)


def _own_density(marginal: Marginal, position: Any) -> Any:
    """Of a block of two variables: hold it fixed, and integrate the other blocks."""
    import sympy

    from symbayes.engine.formulas.tidy import tidy

    piece, *others = marginal.law.view
    integrand, form = absorbed(piece.integrand), marginal.forms[0]
    block, *more = blocks_of(integrand.blocks, [form])
    if others or more or len(block) != 2:
        return None
    (name,), s = form.variables, sympy.Dummy("s", positive=True)
    values = dict.fromkeys(block, 1 - s) | {name: s}
    fixed = substituted(integrand.factors, {n: Polynomial.constant(v) for n, v in values.items()})
    kernel = sympy.Mul(*(values[each] ** to_sympy(b - 1) for each, b in block.items()))
    weight = sympy.S.One
    for f, n in fixed:
        if not f.variables:
            content, primitive = to_sympy(f.constant_term).as_content_primitive()
            kernel, weight = kernel * primitive ** to_sympy(n), weight * content ** to_sympy(n)
    blocks = tuple(each for each in integrand.blocks if each is not block)
    rest = Integral(Integrand(blocks, tuple((f, n) for f, n in fixed if f.variables)))
    formula = kernel * tidy(weight * to_sympy(ratio([rest], [piece.integral], marginal.request)))
    return formula.xreplace({s: position if form.terms[((name, 1),)] > 0 else 1 - position})


def _piecewise(marginal: Marginal, x: Any) -> Any:
    """Between the form's values at the vertices the density is a polynomial: interpolate it."""
    import sympy

    law = marginal.law
    try:
        view = law.view if all(map(is_linear, marginal.forms)) else law.flat_view
    except FAILURES:
        view = law.view
    knots, degree = set[fmpq](), 0
    for piece in view:
        integrand, form = absorbed(piece.integrand), marginal.polynomial.substitute(piece.variables)
        whole = integrand.is_polynomial and all(map(is_count, integrand.parameters.values()))
        if not (whole and integrand.is_rational and is_linear(form)):
            raise NoExactFormError(
                f"no formula was found for the density of {quoted(marginal.name)}: "
                "pdf(x, digits=) gives its values, and sample() gives draws"
            )
        blocks = blocks_of(integrand.blocks, [form])
        names = [name for block in blocks for name in block]
        own = sum(b for block in blocks for b in block.values()) - len(blocks) - 1
        degree = max(degree, int(own + sum(f.degree(names) * n for f, n in integrand.factors)))
        values = {fmpq(0)}
        for table in slopes(blocks, [form]):
            values = {value + c for value, (c,) in product(values, table)}
            if len(knots | values) * (degree + 1) > _MOST_POINTS:
                raise TooExpensiveError(
                    f"the density of {quoted(marginal.name)} has more than {_MOST_POINTS} "
                    "coefficients: pdf(x) gives its values"
                )
        knots |= values
    request = scaled(marginal.request, 1 / (len(knots) * (degree + 1)))
    branches = []
    for low, high in pairwise(sorted(knots)):
        points = [low + (high - low) * fmpq(k + 1, degree + 2) for k in range(degree + 1)]
        powers = fmpq_mat([[point**k for k in range(degree + 1)] for point in points])
        heights = fmpq_mat([[law.density(marginal.polynomial - p, request)] for p in points])
        terms = (to_sympy(c) * x**k for k, c in enumerate(powers.solve(heights).entries()))
        branches.append((sympy.Add(*terms), x < to_sympy(high)))
    return sympy.Piecewise(*branches[:-1], (branches[-1][0], True))
