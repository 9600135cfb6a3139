"""EditSR: from a table of measurements to the formula behind them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from editsr_jax.app.causes.estimator import CausalDiscovery
    from editsr_jax.app.estimator import EditSRRegressor
    from editsr_jax.app.formula_preferences import learn_rules
    from editsr_jax.app.texts.estimator import RuleClassifier

__all__ = ["CausalDiscovery", "EditSRRegressor", "RuleClassifier", "learn_rules"]

_MODULES = {
    "CausalDiscovery": "causes.estimator",
    "EditSRRegressor": "estimator",
    "RuleClassifier": "texts.estimator",
    "learn_rules": "formula_preferences",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line never waits for scikit-learn.
    if name in _MODULES:
        return getattr(import_module(f"editsr_jax.app.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
