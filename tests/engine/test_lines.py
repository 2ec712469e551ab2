"""Products line by line, and sums in thin slabs, against plain expansion."""

import pickle
from collections import Counter
from random import Random

import pytest
from flint import arb, ctx
from support.integrands import FAMILIES, random_queries

from symbayes.engine.exact import closing, elimination, expansion, ordering
from symbayes.engine.exact.lines import Slide
from symbayes.engine.integral import Integral
from symbayes.engine.request import Request


@pytest.fixture
def uses(monkeypatch):
    """How often each direction ran. Each runs on a copy of the step, as a worker's would."""
    counts = Counter()

    class Preferred(Slide):
        def _price(self, *_):
            return 0.0

        def copy(self):
            step = Slide.__new__(Slide)
            vars(step).update(pickle.loads(pickle.dumps(self.__getstate__())))
            return step

        def forward(self, ring, *arguments):
            counts[ring.name, "up"] += 1
            return self.copy().forward(ring, *arguments)

        def backward(self, ring, down, child, *arguments):
            counts[ring.name, child] += 1
            return self.copy().backward(ring, down, child, *arguments)

    monkeypatch.setattr(ordering, "Slide", Preferred)
    monkeypatch.setattr(closing, "_SLAB", 5)
    monkeypatch.setattr(ordering, "_FEWEST_SLID", 0)
    monkeypatch.setattr(elimination, "_ORDERING_SECONDS", 0)
    return counts


def agrees(found, expected):
    if not isinstance(found, arb):
        return found == expected
    with ctx.workprec(400):
        return found.overlaps(arb(expected)) and found.rel_accuracy_bits() > 60


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(1000, 2000), marks=pytest.mark.slow)]
)
def test_every_direction_equals_expansion(seeds, uses):
    for family in FAMILIES:
        for seed in seeds:
            rng = Random(seed)
            for core in Integral(family(rng)).reduced.cores:
                queries = random_queries(rng, core, seed % 3 * 3)
                plain = next(expansion.propose(core, queries, Request()))
                for plan in elimination.propose(core, queries, Request(60)):
                    if max(plan.seconds, plain.seconds) < 0.05:
                        assert all(map(agrees, plan.run(), plain.run())), (family, seed, str(plan))
    assert all(uses[ring, way] > 3 for ring in ("", " in balls") for way in ("up", 0, 1)), uses
