"""Products line by line, and sums in thin slabs, against plain expansion."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from flint import arb, ctx
from support.integrands import FAMILIES, random_queries

from symbayes.engine import parallel
from symbayes.engine.exact import closing, elimination, expansion, ordering
from symbayes.engine.exact.lines import Slide
from symbayes.engine.exact.passes import Passes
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

        def part(self, number, count):
            counts["parts", self._spacing[1] >= count] += 1
            return self.copy().part(number, count)

    monkeypatch.setattr(ordering, "Slide", Preferred)
    # Any step may be the junction, and the direction of every other step follows from it.
    choose = Random(0).choice
    monkeypatch.setattr(Passes, "_best_junction", lambda self: choose(self.steps))
    monkeypatch.setattr(closing, "_SLAB", 5)
    monkeypatch.setattr(ordering, "_FEWEST_SLID", 0)
    monkeypatch.setattr(elimination, "_ORDERING_SECONDS", 0)
    return counts


def agrees(found, expected):
    if not isinstance(found, arb):
        return found == expected
    with ctx.workprec(400):
        return found.overlaps(arb(expected)) and found.rel_accuracy_bits() > 60


def compare(seeds, request):
    for family in FAMILIES:
        for seed in seeds:
            rng = Random(seed)
            for core in Integral(family(rng)).reduced.cores:
                queries = random_queries(rng, core, seed % 3 * 3)
                plain = next(expansion.propose(core, queries, Request()))
                for plan in elimination.propose(core, queries, request):
                    if max(plan.seconds, plain.seconds) < 0.05:
                        assert all(map(agrees, plan.run(), plain.run())), (family, seed, str(plan))


SEEDS = [range(40), pytest.param(range(1000, 1400), marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", SEEDS)
def test_every_direction_equals_expansion(seeds, uses):
    compare(seeds, Request(60))
    assert all(uses[ring, way] > 3 for ring in ("", " in balls") for way in ("up", 0, 1)), uses


@pytest.mark.parametrize("seeds", SEEDS)
def test_the_parts_add_up_to_expansion(seeds, uses, monkeypatch):
    estimates = Passes._estimates
    monkeypatch.setattr(Passes, "_estimates", lambda self: list(estimates(self))[-1:])
    monkeypatch.setattr(parallel, "_WORTH_SENDING", 0)
    with ThreadPoolExecutor(3) as executor:
        compare(seeds, Request(executor=executor))
    assert min(uses["parts", False], uses["parts", True]) > 3, uses
