"""The edge: reading numbers and polynomials, and handing back SymPy and mpmath values."""
