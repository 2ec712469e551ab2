import pickle

import numpy
import pytest
from sympy import Rational

from symbayes.errors import InputError, SymbayesError
from symbayes.numbers.text import require
from symbayes.numbers.vectors import Frame, Matrix, Vector

THIRDS = [Rational(1, 3), Rational(2, 3)]
VECTOR = Vector(["1", "b"], THIRDS, "mean")
MATRIX = Matrix("xy", "ab", [THIRDS, [0, 1]])


def test_an_integer_is_a_position_and_text_a_label():
    assert VECTOR[1] == VECTOR["b"] == VECTOR[-1] == THIRDS[1] and VECTOR["1"] == THIRDS[0]
    assert MATRIX[0, 1] == MATRIX["x", "b"] == MATRIX["x"]["b"] == THIRDS[1]
    assert MATRIX[:, "a"] == [THIRDS[0], 0] and MATRIX[1:, :1].tolist() == [[0]]
    assert pickle.loads(pickle.dumps(VECTOR)) == THIRDS != VECTOR[::-1]
    with pytest.raises(InputError, match="unknown label 'c'"):
        VECTOR["c"]


def test_conversions():
    assert str(VECTOR) == "       mean  exact\n1  0.333333  1/3\nb  0.666667  2/3"
    assert VECTOR.to_csv() == ",mean\n1,0.333333333333333\nb,0.666666666666667\n"
    assert VECTOR.to_csv(exact=True) == ",mean\n1,1/3\nb,2/3\n"
    assert r"b & $\frac{2}{3}$ \\" in VECTOR.to_latex(exact=True)
    assert VECTOR.to_pandas().to_dict() == {"1": 1 / 3, "b": 2 / 3}
    assert MATRIX.to_pandas(exact=True).loc["x", "b"] == THIRDS[1]
    assert numpy.array(MATRIX, dtype=float).tolist() == [[1 / 3, 2 / 3], [0, 1]]


def test_labels_stay_text():
    frame = Frame(["<b>", "n"], [["=1+1", -1], ["\x1b[2J50% & up_", 2], [r"[$\input{x}$]", 3]])
    assert "\x1b" not in str(frame) and r"\x1b[2J" in str(frame)
    assert "<b>" not in frame._repr_html_() and "&lt;b&gt;" in frame._repr_html_()
    assert "\n'=1+1,-1\n" in frame.to_csv()
    assert r"50\% \& up\_" in frame.to_latex()
    assert r"{[}\$\textbackslash{}input\{x\}\${]}" in frame.to_latex()


def test_a_missing_extra_names_its_command():
    with pytest.raises(SymbayesError, match=r'pip install "\.\[plot\]"'):
        require("no_such_library", "plot")
