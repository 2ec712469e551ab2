"""The same model as a Stan program with its data, and as PyMC code."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symbayes.engine.factoring import has_negative_term
from symbayes.errors import InputError
from symbayes.numbers.text import did_you_mean, quoted
from symbayes.output import check_destination, write_whole
from symbayes.reference.program import Program, Simplex, program_of

if TYPE_CHECKING:
    from symbayes.posterior.posterior import Posterior

_HEADER = "Written by symbayes. The density is the blocks' prior times each factor to its power."


@dataclass(frozen=True, repr=False)
class Export:
    """A program's ``code`` and, for Stan, its ``data``."""

    code: str
    data: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return self.code

    def write(self, path: str | Path, inputs: Iterable[str | Path] = ()) -> list[Path]:
        """Write the code, and any data beside it as NAME.data.json. Returns the paths."""
        texts, inputs = {Path(path): self.code}, list(inputs)
        if self.data is not None:
            texts[Path(path).with_suffix(".data.json")] = json.dumps(self.data) + "\n"
        for each in texts:
            check_destination(each, inputs)
        for each, text in texts.items():
            write_whole(each, text, inputs)
        return list(texts)


def export(posterior: Posterior, language: str = "stan") -> Export:
    """The model, its priors and its counts, for ``"stan"`` or ``"pymc"``."""
    writers = {"stan": _stan, "pymc": _pymc}
    if not hasattr(posterior, "distribution"):
        raise InputError("export takes a posterior: give the model its counts first")
    if str(language).lower() not in writers:
        raise InputError(f"cannot export to {quoted(language)}{did_you_mean(language, writers)}")
    program = program_of(posterior.distribution)
    if not program.blocks:
        raise InputError("every variable of this model is fixed, so there is nothing to sample")
    return writers[language.lower()](program)


def _stan(program: Program) -> Export:
    data: dict[str, Any] = {}
    declared, parameters, transformed, model, generated = ([] for _ in range(5))  # type: ignore[var-annotated]
    for k, block in enumerate(program.blocks, 1):
        if isinstance(block, Simplex):
            data[f"prior_{k}"] = block.b
            declared.append(f"vector[{len(block.b)}] prior_{k};")
            parameters.append(f"simplex[{len(block.b)}] block_{k};")
            model.append(
                f"block_{k} ~ dirichlet(prior_{k});"
                if min(block.b) > 0
                else f"target += dot_product(prior_{k} - 1, log(block_{k}));"
            )
            continue
        size, dimension = block.directions.shape
        data |= {f"centre_{k}": block.centre.tolist(), f"directions_{k}": block.directions.tolist()}
        declared += [f"vector[{size}] centre_{k};", f"matrix[{size}, {dimension}] directions_{k};"]
        parameters.append(f"vector[{dimension}] free_{k};")
        transformed += [
            f"real gauge_{k} = max(-(directions_{k} * free_{k}) ./ centre_{k});",
            f"real reach_{k} = -expm1(-gauge_{k}) / gauge_{k};",
            f"vector[{size}] block_{k} = centre_{k} + reach_{k} * (directions_{k} * free_{k});",
        ]
        model.append(f"target += {dimension - 1} * log(reach_{k}) - gauge_{k};  // Jacobian")
    if program.factors:
        data["powers"] = program.powers
        declared.append(f"vector[{len(program.powers)}] powers;")
    for k, f in enumerate(program.factors, 1):
        text = program.expression(f, 1, "^")
        model.append(
            f"target += powers[{k}] * log({f'abs({text})' if has_negative_term(f) else text});"
        )
    for name, value in program.outputs.items():
        if isinstance(value, list):
            generated.append(f"vector[{len(value)}] {name};")
            generated += [
                f"{name}[{j}] = {program.expression(f, 1, '^')};" for j, f in enumerate(value, 1)
            ]
        else:
            generated.append(f"real {name} = {program.expression(value, 1, '^')};")
    sections = {
        "data": declared,
        "parameters": parameters,
        "transformed parameters": transformed,
        "model": model,
        "generated quantities": generated,
    }
    lines = [f"// {_HEADER}"]
    for title, body in sections.items():
        lines += [f"{title} {{", *(f"  {line}" for line in body), "}"] if body else []
    return Export("\n".join(lines) + "\n", data)


def _pymc(program: Program) -> Export:
    body = []
    for k, block in enumerate(program.blocks, 1):
        if isinstance(block, Simplex):
            # A flat block times the kernel, if the prior is improper.
            proper = min(block.b) > 0
            b = block.b if proper else [1.0] * len(block.b)
            body.append(f'block_{k} = pm.Dirichlet("block_{k}", np.array({b}))')
            if not proper:
                kernel = f"((np.array({block.b}) - 1) * pt.log(block_{k})).sum()"
                body.append(f'pm.Potential("prior_{k}", {kernel})')
            continue
        dimension = block.directions.shape[1]
        body += [
            f"centre_{k} = np.array({block.centre.tolist()})",
            f'free_{k} = pm.Flat("free_{k}", shape={dimension}, initval={[0.01] * dimension})',
            f"step_{k} = (np.array({block.directions.tolist()}) * free_{k}).sum(axis=1)",
            f"gauge_{k} = pt.max(-step_{k} / centre_{k})",
            f"reach_{k} = -pt.expm1(-gauge_{k}) / gauge_{k}",
            f"block_{k} = centre_{k} + reach_{k} * step_{k}",
            f'pm.Potential("jacobian_{k}", {dimension - 1} * pt.log(reach_{k}) - gauge_{k})',
        ]

    def stacked(polynomials: list[Any]) -> list[str]:
        return [f"    {program.expression(f, 0, ' ** ')}," for f in polynomials]

    if program.factors:
        size = "abs(factors)" if any(map(has_negative_term, program.factors)) else "factors"
        body += [f"powers = np.array({program.powers})"]
        body += ["factors = pt.stack([", *stacked(program.factors), "])"]
        body += [f'pm.Potential("likelihood", (powers * pt.log({size})).sum())']
    for name, value in program.outputs.items():
        if isinstance(value, list):
            body += [f'pm.Deterministic("{name}", pt.stack([', *stacked(value), "]))"]
        else:
            text = program.expression(value, 0, " ** ")
            text = text if value.variables else f"pt.constant({text})"
            body.append(f'pm.Deterministic("{name}", {text})')
    lines = [
        f'"""{_HEADER}"""',
        "",
        "import numpy as np",
        "import pymc as pm",
        "import pytensor.tensor as pt",
        "",
        "with pm.Model() as model:",
        *(f"    {line}" for line in body),
        "",
        'if __name__ == "__main__":',
        "    trace = pm.sample(model=model)",
        "    print(pm.stats.summary(trace))",
    ]
    return Export("\n".join(lines) + "\n")
