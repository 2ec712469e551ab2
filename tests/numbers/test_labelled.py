from fractions import Fraction

import numpy
import pandas
import pytest
import sympy
from flint import fmpq

from symbayes.errors import InputError
from symbayes.numbers.labelled import find_label, read_counts, read_matrix, read_vector
from symbayes.numbers.vectors import Matrix

DENSE = [[1, 0.1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("value", "columns"),
    [
        (DENSE, "123"),
        ((("1", "1/10", "0"), (Fraction(0), 0.0, True)), "123"),
        (numpy.array(DENSE, "float32"), "123"),
        (sympy.Matrix(DENSE), "123"),
        (pandas.DataFrame(DENSE, columns=list("abc")), "abc"),
        (Matrix("xy", "abc", DENSE), "abc"),
        ({"x": {"a": 1, "b": 0.1}, "y": {"c": 1}}, "abc"),
        ({0: {1: 0.1, 0: 1}, 1: {2: 1}}, "012"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_kind_of_matrix(value, columns):
    table = read_matrix(value, "Z")
    assert table.rows == ({0: 1, 1: fmpq(1, 10)}, {2: 1})
    assert table.column_labels == tuple(columns)
    assert table.transposed().rows == ({0: 1}, {0: fmpq(1, 10)}, {1: 1})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "empty"),
        ([[]], "empty"),
        ([[1, 1], [1]], "row 2 has 1 entries"),
        ([1, 1], "row 1: 1 is not a list"),
        (["11"], "row 1: '11' is not a list"),
        ("Z.csv", "not a matrix"),
        ([[1, None]], "row 1, column 2: None is not a number"),
        ({"x": {"a": "?"}}, "row x, column a"),
        ({"x": {"a": 1}, "y": [1]}, "row 1"),
        (pandas.DataFrame([[1, 1]], columns=["a", "a"]), "used twice"),
    ],
)
def test_faulty_matrices(value, message):
    with pytest.raises(InputError, match=message):
        read_matrix(value, "Z")


@pytest.mark.parametrize(
    "value",
    [
        [3, 0, 5],
        iter(["3", 0.0, 5]),
        numpy.array([[3], [0], [5]]),
        sympy.Matrix([3, 0, 5]),
        {" C": 5, "a": 3},
        pandas.Series([3, 0, 5]),
        pandas.Series({"c": 5, "a": 3}),
        pandas.DataFrame({"n": {"c": 5, "a": 3}}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_kind_of_counts(value):
    assert read_counts(value, "abc") == [3, 0, 5]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 2], "2 values, but 3"),
        ([1, -2, 3], "counts, b: a count cannot be negative"),
        ([1, 2.5, 3], "counts, b: a count must be a whole number"),
        ([1, sympy.Symbol("n", negative=True), 3], "negative"),
        ([1, sympy.Symbol("n", integer=False), 3], "whole number"),
        ([1, sympy.Symbol("n", imaginary=True), 3], "real number"),
        ([1, 10**5000, 3], "past the limit"),
        ({"d": 1}, "unknown label 'd'"),
        ({"a": 1, "A": 2}, "given twice"),
        ({1, 2, 3}, "give a list"),
        ("123", "give a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faulty_counts(value, message):
    with pytest.raises(InputError, match=message):
        read_counts(value, "abc")


def test_a_vector_is_broadcast_or_complete():
    assert read_vector("1/2", "ab", "b") == [fmpq(1, 2)] * 2
    with pytest.raises(InputError, match="no value for 'b'"):
        read_vector({"a": 1}, "ab", "b")


def test_labels_that_differ_only_in_case_must_be_spelled_exactly():
    assert find_label("Aa", ["AA", "Aa", "aa"]) == 1
    with pytest.raises(InputError, match="unknown label"):
        find_label("aA", ["AA", "Aa", "aa"])


def test_a_float_keeps_its_decimal_beside_the_integer_that_equals_it():
    binary = int(1e23)
    table = read_matrix([[binary, 1e23, 0], [1e23, binary, "0"]], "G")
    assert table.rows == ({0: binary, 1: 10**23}, {0: 10**23, 1: binary})
