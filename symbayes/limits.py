"""The largest inputs that symbayes reads. Anything past them is refused before work begins."""

DIGITS = 100_000
"""Proven digits that may be asked for."""
NUMBER_DIGITS = 100_000
"""Digits in a written number, the size of its exponent, and digits of a computed coefficient."""
COUNT = 10**30
"""One count."""
TEXT_LENGTH = 1_000_000
"""Characters in one polynomial or event."""
NESTING = 100
"""Depth of brackets, signs and powers."""
DEGREE = 10_000
"""Degree of a polynomial. The power to which a likelihood raises it is a count."""
TERMS = 200_000
"""Terms that multiplying out one polynomial may make, all steps together."""
FILE_BYTES = 200_000_000
"""A table, or the unpacked content of a workbook."""
MODEL_FILE_BYTES = 5_000_000
"""A model file."""
CELLS = 25_000_000
"""Cells of a matrix or of a sheet."""
JOBS = 1024
"""Local worker processes."""
