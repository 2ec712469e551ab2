"""Boxes summed in another process give the same enclosure."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from flint import arb, ctx
from support.enclosures import integrand, query, solve

from symbayes.engine import parallel
from symbayes.engine.proven.methods import propose
from symbayes.engine.proven.packing import pack, unpack
from symbayes.engine.request import Request


def test_a_ball_survives_packing_at_a_lower_precision():
    with ctx.workprec(300):
        ball = (-arb(10**12) / 7).exp()
    copy = unpack(pack(ball))
    assert copy.contains(ball)
    assert copy.rel_accuracy_bits() >= ball.rel_accuracy_bits() - 1


def test_boxes_go_to_the_executor(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_SENDING", 1e-9)
    core = integrand([{"p": 1, "q": 1}], ("p*q", 10**8), ("p^2 + q^2", 3 * 10**8))
    queries, sent = [(), query("p")], []

    class Counting(ProcessPoolExecutor):
        def submit(self, *arguments):
            sent.append(arguments)
            return super().submit(*arguments)

    with Counting(1, get_context("spawn")) as executor:
        values = next(propose(core, queries, Request(90, executor=executor))).run()
    assert len(sent) >= 2
    for value, local in zip(values, solve(core, queries, 90), strict=True):
        assert value.overlaps(local)
        assert value.rel_accuracy_bits() >= 88
