"""Verdicts on printed figures, from no more digits than each verdict needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flint import arb, ctx, fmpq

from symbayes import limits
from symbayes.errors import InputError, NoExactFormError, SymbayesError, TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.labelled import is_sequence
from symbayes.numbers.results import decimal_text, exact, proven
from symbayes.numbers.scalars import is_sympy, normal
from symbayes.numbers.text import quoted
from symbayes.reference.conventions import Scaling, conventions
from symbayes.reference.figures import Figure, read_figure
from symbayes.reference.queries import LOGARITHMS, Query, read_query
from symbayes.reference.verdicts import Report, Verdict, first_wrong_digit, in_units, judge

if TYPE_CHECKING:
    from symbayes.posterior.posterior import Posterior

# A wrong figure is mostly wrong early, so every claim starts here.
_FIRST_DIGITS = 6
_SPARE_DIGITS = 12
# Our own estimate is trusted to this many of its standard errors.
_ESTIMATE_ERRORS = 5
_OUT_OF_REACH = (TooExpensiveError, NoExactFormError)


@dataclass(frozen=True)
class Claim:
    query: Query
    figure: Figure
    note: str = ""


def verify(
    subject: Any, claims: Any = None, draws: int = 10_000, seed: int = 0, **options: Any
) -> Report:
    """Check ``{query: figure}``, or a list of such pairs, against a posterior.

    ``subject`` may instead be a loaded model file, which brings its own claims, and takes a
    posterior's ``options``. ``draws`` and ``seed`` matter only where the budget allows no proof.
    """
    from_file = hasattr(subject, "claims")
    read = list(_claims(subject.claims if from_file and claims is None else claims))
    if not read:
        how = "as [[claims]], or after --claim" if from_file else 'as in {"mean(p)": "0.6228"}'
        raise InputError(f"there are no claims; give some {how}")
    if not from_file and not hasattr(subject, "distribution"):
        raise InputError(f"verify needs a posterior or a model file, not {quoted(subject)}")
    if options and not from_file:
        raise InputError(f"give {', '.join(options)} to the posterior, not to verify")
    checker = _Checker(subject.posterior(**options) if from_file else subject, draws, seed)
    checker.share_work(claim.query for claim in read)
    verdicts = []
    for number, claim in enumerate(read, 1):
        try:
            verdicts.append(checker.verdict(claim))
        except InputError as error:
            raise type(error)(f"claim {number}, {quoted(claim.query.text)}: {error}") from None
    return Report(verdicts, subject.title if from_file else "")


def _claims(claims: Any) -> Iterator[Claim]:
    if claims is not None and not isinstance(claims, Mapping) and not is_sequence(claims):
        raise InputError("claims: give {query: figure}, or a list of (query, figure)")
    given: Any = claims.items() if isinstance(claims, Mapping) else () if claims is None else claims
    for number, claim in enumerate(given, 1):
        where = f"claim {number}"
        if hasattr(claim, "query"):
            figure = read_figure(claim.figure, where, claim.error or None)
            yield Claim(read_query(claim.query, where), figure, claim.note)
        elif isinstance(claim, tuple | list) and len(claim) in (2, 3):
            yield Claim(read_query(claim[0], where), read_figure(claim[1], where, *claim[2:]))
        else:
            raise InputError(f"{where}: give (query, figure) or (query, figure, standard error)")


def _ladder(figure: Figure) -> list[int | None]:
    """The digits to try in turn. None is the exact value, which alone can settle a tie."""
    if figure.is_exact:
        return [_FIRST_DIGITS, None, 30]
    steps = (_FIRST_DIGITS, figure.digits + 1, figure.digits + 3, figure.digits + _SPARE_DIGITS)
    return [*sorted({min(max(d, _FIRST_DIGITS), limits.DIGITS) for d in steps}), None]


def _enclosure(value: Any, digits: int | None) -> arb | fmpq:
    if is_sympy(value):
        return number if type(number := normal(value)) is fmpq else to_ball(number)
    centre = arb(value)
    return centre if digits is None else centre * arb(1, arb(10) ** -digits * fmpq(9, 8))


def _transformed(query: Query, value: arb | fmpq) -> arb | fmpq:
    value = value * query.scale
    if query.logarithm is None:
        return value
    if value <= 0:
        raise InputError("the value is not positive, so it has no logarithm")
    base = LOGARITHMS[query.logarithm]
    return arb(value).log() / (arb(base).log() if base else 1) * (-1 if query.negated else 1)


def _shown(truth: arb | fmpq, most: int) -> Any:
    if type(truth) is fmpq:
        return exact(truth)
    return proven(truth, max(1, min(most, int(truth.rel_accuracy_bits() * 0.301 + 0.6))))


class _Checker:
    def __init__(self, posterior: Posterior, draws: int, seed: int) -> None:
        self.posterior, self.draws, self.seed = posterior, draws, seed
        self._answers: dict[tuple[Any, ...], Any] = {}

    def share_work(self, queries: Iterable[Query]) -> None:
        """Moments asked for together come from one pass, which the posterior remembers."""
        wanted: dict[str, list[str]] = defaultdict(list)
        for query in queries:
            wanted["var" if query.name == "sd" else query.name] += query.arguments
        for name in ("var", "mean"):
            if len(wanted[name]) > 1:
                # Any error comes again, with the claim that caused it.
                with suppress(SymbayesError):
                    getattr(self.posterior, name)(wanted[name], digits=_FIRST_DIGITS)

    def verdict(self, claim: Claim) -> Verdict:
        figure = claim.figure
        with ctx.workprec(4 * min(figure.digits, limits.DIGITS) + 400):
            verdict = self._proven(claim) or self._estimated(claim)
            if verdict.agrees is False and claim.query.is_constant:
                verdict = replace(verdict, convention=self._convention(claim, verdict))
        return verdict

    def _answer(self, query: Query, digits: int | None) -> Any:
        """None if it is out of reach."""
        key = (query.name, query.arguments, query.index, digits)
        if key not in self._answers:
            try:
                self._answers[key] = query.ask(self.posterior, digits=digits)
            except _OUT_OF_REACH:
                self._answers[key] = None
        return self._answers[key]

    def _proven(self, claim: Claim, scaling: Scaling | None = None) -> Verdict | None:
        query, figure, verdict = claim.query, claim.figure, None
        for digits in _ladder(figure):
            answer = self._answer(query, digits)
            if answer is None:
                if verdict is None:
                    break
                continue
            truth = _enclosure(answer, digits)
            if scaling:
                try:
                    truth *= _enclosure(scaling(digits), digits)
                except _OUT_OF_REACH:
                    continue
            truth = _transformed(query, truth)
            shown = _shown(truth, digits or figure.digits + _SPARE_DIGITS)
            verdict = Verdict(query.text, figure.text, judge(figure, truth), shown, note=claim.note)
            if verdict.kind == "differs" and not scaling:
                digit = first_wrong_digit(figure, arb(truth))
                verdict = replace(verdict, digit=digit, remarks=_remarks(figure, truth, verdict))
                if digit is None:
                    continue
            if verdict.kind != "undecided":
                return replace(verdict, remarks=_remarks(figure, truth, verdict))
        if verdict is not None and verdict.kind == "undecided":
            reason = "it fits every digit within reach, and these do not settle it"
            return replace(verdict, remarks=(reason,))
        return verdict

    @cached_property
    def _sample(self) -> Any:
        return self.posterior.sample(self.draws, seed=self.seed)

    def _estimated(self, claim: Claim, scaling: Scaling | None = None) -> Verdict:
        query, figure = claim.query, claim.figure
        verdict = Verdict(query.text, figure.text, "undecided", note=claim.note)
        try:
            estimate = query.estimate(self._sample)
        except _OUT_OF_REACH:
            return replace(verdict, remarks=("neither digits nor an estimate are within reach",))
        error = arb(estimate.standard_error)
        if query.name in ("probability", "cdf"):
            # An event that no draw fell in shows no error of its own.
            error = error.max(arb(2) / self.draws)
        factor = _enclosure(scaling(_FIRST_DIGITS), _FIRST_DIGITS) if scaling else 1
        centre = _transformed(query, arb(estimate) * factor)
        error = abs(_transformed(query, (arb(estimate) + error) * factor) - centre).upper()
        kind = judge(figure, centre + arb(0, _ESTIMATE_ERRORS * error))
        if kind == "undecided" and figure.error and in_units(figure, error) <= figure.error:
            # Two estimates, of which ours is the finer: it adds at most 42% to the stated error.
            kind = "within error" if judge(figure, centre) != "differs" else kind
        return replace(
            verdict,
            kind=kind,
            value=proven(centre, _FIRST_DIGITS),
            standard_error=proven(error, 2),
            remarks=(
                f"by an estimate from {self.draws:,} draws, as no proof is within the budget",
            ),
        )

    def _convention(self, claim: Claim, verdict: Verdict) -> str | None:
        judged = self._proven if verdict.standard_error is None else self._estimated
        for words, query, scaling in conventions(self.posterior, claim.query):
            figure = claim.figure
            try:
                found = judged(Claim(query, figure), scaling)
            except InputError:  # An improper prior has no mass, and some counts no coefficient.
                continue
            # A zero with few digits would fit every tiny constant.
            if found and found.agrees and figure.number != 0:
                return words
        return None


def _remarks(figure: Figure, truth: arb | fmpq, verdict: Verdict) -> tuple[str, ...]:
    if verdict.kind not in ("differs", "within error"):
        return ()
    gap = abs(in_units(figure, arb(truth)) - figure.number)
    if figure.error:
        return (f"{decimal_text(proven(gap / figure.error, 2))} standard errors away",)
    if not figure.is_exact and figure.digits <= 17 and gap < abs(figure.number) / 10**13:
        return ("by no more than rounding in doubles would explain",)
    return ()
