import hashlib
import json
from decimal import Context, Decimal
from fractions import Fraction
from math import prod

import jsonschema
import pytest
from flint import fmpq, fmpq_mpoly_ctx

from symbayes.errors import InputError
from symbayes.reference.families import FAMILIES
from symbayes.reference.vectors import reference, schema


def expectations(vector):
    """From the JSON alone, as another program would: multiply out, then take Dirichlet moments."""
    blocks = vector["model"]["blocks"]
    names = [entry["variable"] for block in blocks for entry in block]
    ring = fmpq_mpoly_ctx.get(tuple(names), "lex")

    def polynomial(data):
        terms = ((tuple(t["exponents"].get(n, 0) for n in names), t) for t in data["terms"])
        return ring.from_dict({key: fmpq(term["coefficient"]) for key, term in terms})

    def rising(x, n):
        return prod((x + i for i in range(n)), start=fmpq(1))

    def integral(whole):
        total = fmpq(0)
        for exponents, term in whole.terms():
            power = dict(zip(names, map(int, exponents), strict=True))
            for block in blocks:
                b = {entry["variable"]: fmpq(entry["parameter"]) for entry in block}
                term *= prod(rising(b[name], power[name]) for name in b)
                term /= rising(sum(b.values()), sum(power[name] for name in b))
            total += term
        return total

    pairs = zip(vector["model"]["outcomes"], vector["counts"], strict=True)
    likelihood = prod(polynomial(outcome) ** count for outcome, count in pairs)
    return lambda of=None, power=1: integral(likelihood * (polynomial(of) ** power if of else 1))


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "underflow"])
def test_values_follow_from_the_json_alone(family):
    (vector,) = json.loads(reference(5, [family], [1]))["vectors"]
    expect, wide = expectations(vector), Context(50)
    constant = expect()
    for value in vector["values"]:
        of = value["of"]
        if value["quantity"] == "log_normalizing_constant":
            quotient = Context(80).divide(int(constant.p), int(constant.q))
            assert Decimal(value["decimal"]) == wide.ln(quotient)
            continue
        exact = Fraction(value["exact"])
        assert Decimal(value["decimal"]) == wide.divide(exact.numerator, exact.denominator)
        if value["quantity"] != "mode":
            mean = expect(of) / constant
            truth = {"mean": mean, "var": of and expect(of, 2) / constant - mean * mean}
            assert fmpq(value["exact"]) == truth.get(value["quantity"], constant)


def test_families_hold_what_they_promise():
    whole = json.loads(reference(1, grades=[1]))
    jsonschema.validate(whole, json.loads(schema()))
    values = {(v["family"], x["quantity"]): x for v in whole["vectors"] for x in v["values"]}
    assert 0 < Decimal(values["underflow", "normalizing_constant"]["decimal"]) < Decimal("1e-324")
    assert values["boundary-mode", "mode"]["exact"] == "0"
    whole["vectors"][0]["values"][0]["exact"] = 0.5
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(whole, json.loads(schema()))


def test_a_seed_always_gives_the_same_bytes():
    # If this must change, raise the format's version.
    text = reference(0, grades=[1])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "9fe5d6f3a96279b7"
    assert json.loads(reference(0, ["ridge"], [1]))["vectors"][0] in json.loads(text)["vectors"]
    assert (
        json.loads(reference(2, ["censored"], [1]))["vectors"][0] not in json.loads(text)["vectors"]
    )


def test_unknown_families_and_grades():
    with pytest.raises(InputError, match="did you mean 'ridge'"):
        reference(0, ["ridges"])
    with pytest.raises(InputError, match="grades"):
        reference(0, grades=[4])
