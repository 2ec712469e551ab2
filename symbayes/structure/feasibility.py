"""Whether Z lambda = 1 has a solution with every lambda > 0.

Scaling, it has one exactly when M x = 0 has one with x >= 1, where M is Z beside a column of -1.
That is a linear program in u = x - 1, with one artificial variable for each row. HiGHS proposes
the optimal basis, and the simplex method in rationals confirms it or carries on from it.
"""

from __future__ import annotations

from collections.abc import Sequence

from flint import fmpq, fmpz

from symbayes.structure.linear import System, dot
from symbayes.structure.peeling import Row, holders


def _proposed_basis(columns: Sequence[Row], right: Sequence[fmpq], real: int) -> list[int]:
    import highspy

    program = highspy.Highs()
    program.setOptionValue("output_flag", False)
    program.setOptionValue("threads", 1)
    for value in map(float, right):
        program.addRow(value, value, 0, [], [])
    for j, column in enumerate(columns):
        entries = [float(entry) for entry in column.values()]
        program.addCol(float(j >= real), 0, highspy.kHighsInf, len(column), list(column), entries)
    program.run()
    basis = program.getBasis()
    statuses = [*enumerate(basis.col_status), *enumerate(basis.row_status, start=real)]
    return [j for j, status in statuses if status == highspy.HighsBasisStatus.kBasic]


def _optimal_prices(
    columns: Sequence[Row], right: Sequence[fmpq], real: int, basis: list[int]
) -> list[fmpq] | None:
    """The dual solution, by Bland's rule; None if the basis is no place to start."""
    size = len(right)
    while len(basis) == size:
        try:
            system = System([columns[j] for j in basis])
            values = system.solve(right)
        except ZeroDivisionError:
            break
        if min(values) < 0:
            break
        if not any(value for j, value in zip(basis, values, strict=True) if j >= real):
            return [fmpq(0)] * size
        prices = system.solve_transposed([fmpq(j >= real) for j in basis])
        gaining = (j for j in range(real) if dot(columns[j], prices) > 0)
        if (entering := next(gaining, None)) is None:
            return prices
        step = system.solve([columns[entering].get(i, fmpq(0)) for i in range(size)])
        leaving = min((values[k] / step[k], basis[k], k) for k in range(size) if step[k] > 0)
        basis[leaving[2]] = entering
    return None


def certificate(rows: Sequence[Row], among: Sequence[int]) -> dict[int, fmpq]:
    """Integers y with y'Z >= 0 >= sum y, not all of which are zero. Empty if some lambda exists.

    With them, Z lambda = 1 would give (y'Z) lambda = sum y, which no positive lambda can meet.
    """
    part = [rows[i] for i in among]
    columns = [
        {k: part[k][j] for k in found} for j, found in holders(part, range(len(part))).items()
    ]
    columns.append(dict.fromkeys(range(len(part)), fmpq(-1)))
    real = len(columns)
    right = [1 - sum(row.values()) for row in part]
    columns += [{k: fmpq(-1 if value < 0 else 1)} for k, value in enumerate(right)]
    prices = _optimal_prices(columns, right, real, _proposed_basis(columns, right, real))
    if prices is None:
        prices = _optimal_prices(columns, right, real, list(range(real, len(columns))))
    assert prices is not None
    scale = fmpz(1)
    for price in prices:
        scale = scale.lcm(price.q)
    return {i: -scale * price for i, price in zip(among, prices, strict=True) if price}
