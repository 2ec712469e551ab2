import random
from itertools import pairwise
from math import factorial, prod

import pytest
from flint import fmpq

from symbayes.errors import TooExpensiveError
from symbayes.structure.polytope import triangulate


def volume(*arguments):
    return sum((simplex.volume for simplex in triangulate(*arguments)), fmpq(0))


def simplex(names):
    return dict.fromkeys(names, fmpq(1))


def cube(size):
    return [simplex([(k, 0), (k, 1)]) for k in range(size)]


@pytest.mark.parametrize("size", range(1, 6))
def test_known_volumes(size):
    order = [{a: fmpq(1), b: fmpq(-1)} for a, b in pairwise(range(size))]
    assert volume([simplex(range(size))]) == 1
    assert volume([simplex(range(size))], order) == fmpq(1, factorial(size))
    assert volume(cube(size)) == factorial(size)


def test_a_half_space_matches_the_divided_difference_formula():
    rng = random.Random(1)
    for _ in range(60):
        c = [fmpq(v) for v in rng.sample(range(-6, 7), rng.randint(2, 6))]
        share = sum(prod(a / (a - b) for b in c if b != a) for a in c if a > 0)
        assert volume([simplex(range(len(c)))], [dict(enumerate(c))]) == share


def test_a_cut_and_its_opposite_fill_a_product_of_simplices():
    rng = random.Random(2)
    blocks = [simplex("abc"), simplex("de"), simplex("fg")]
    for _ in range(40):
        first, cut = ({name: fmpq(rng.randint(-1, 1)) for name in "abcdefg"} for _ in "12")
        cut["a"], cut["b"] = fmpq(1), fmpq(0)
        opposite = {name: -c for name, c in cut.items()}
        both = volume(blocks, [first, cut]) + volume(blocks, [first, opposite])
        assert both == volume(blocks, [first])


def test_sets_without_interior_have_no_simplices():
    assert triangulate([simplex("ab")], [{"a": fmpq(-1)}]) == []
    assert triangulate([simplex("ab")], [{"a": fmpq(-1), "b": fmpq(-1)}]) == []
    assert triangulate([simplex("ab"), {"a": fmpq(2), "b": fmpq(2)}]) == []


@pytest.mark.parametrize("size", [9, 40, 400])
def test_large_polytopes_are_refused(size):
    with pytest.raises(TooExpensiveError):
        triangulate(cube(size))
