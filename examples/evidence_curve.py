"""Which value of one entry of Z do the counts favour?

Example 4.1 of Smith and Queen (1996) fixes z_22 at 1/2. Here it is a symbol, so the evidence is
a function of it. The counts are illustrative: the paper gives none.

    python examples/evidence_curve.py [FIGURE.png]
"""

import sys

import sympy

import symbayes as sb

z = sympy.Symbol("z")
Z = [[1, 1, 0, 0, 0], [0, z, 1, 0, 0], [0, 0, 1, 1, 1]]
counts = [4, 12, 25, 3, 2]

evidence = sb.FixedRatioModel(Z).posterior(counts).evidence()

# A polynomial, so its turning points can be isolated exactly and none is missed.
slope = sympy.Poly(evidence.diff(z), z)
turning = [root for root in slope.real_roots() if 0 < root < 1]
candidates = [0, 1, *(root.evalf(40) for root in turning)]
best = sympy.Float(max(candidates, key=lambda value: evidence.subs(z, value)), 40)
peak = evidence.subs(z, best)

print(f"The evidence is a polynomial of degree {slope.degree() + 1} in z.")
print(f"It is largest at z = {best:.6f}, where it is {peak:.6e}.")
print("z     evidence / largest")
for tenths in range(1, 10):
    print(f"{tenths / 10}   {evidence.subs(z, sympy.Rational(tenths, 10)) / peak:.4f}")

if sys.argv[1:]:
    import matplotlib.pyplot as plt

    grid = [sympy.Rational(k, 100) for k in range(101)]
    plt.plot(grid, [evidence.subs(z, value) for value in grid])
    plt.axvline(float(best), linestyle=":")
    plt.xlabel("$z_{22}$")
    plt.ylabel("evidence")
    plt.savefig(sys.argv[1])
