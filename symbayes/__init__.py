"""Exact Bayesian posteriors for categorical data."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts quickly.
_EXPORTS = {
    "errors": "SymbayesError InputError ImproperError InfeasibleModelError TooExpensiveError "
    "NoExactFormError",
    "engine.request": "Budget",
    "posterior.posterior": "Posterior",
    "structure.structure": "structure dnh_matrix",
    "models.dirichlet": "Dirichlet Beta",
    "models.carlson": "carlson_r",
    "models.priors": "Dickey FilteredDirichlet FilteredDickey",
    "models.censored": "CensoredModel",
    "models.polynomial": "PolynomialModel posterior",
    "models.fixed_ratio.model": "FixedRatioModel",
    "models.fixed_ratio.priors": "PolytopeDirichlet IndependentDirichlet NestedDirichlet "
    "ProductDirichlet",
    "models.fixed_ratio.applications": "z_from_survey z_from_shelf Candidates",
    "models.incomplete": "IncompleteTable IntervalModel",
    "models.smoothing": "smoothing_filter assess",
    "reference.verify": "verify",
    "reference.check": "check",
    "reference.export": "export",
    "reference.derivation": "derive",
    "files.model_file": "load",
    "files.draws": "read_draws",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'symbayes' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"symbayes.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the folders posterior/ and structure/ must not hide the functions so named.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
