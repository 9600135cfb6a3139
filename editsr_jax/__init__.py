"""EditSR: from a table of measurements to the formula behind them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from editsr_jax.app.estimator import EditSRRegressor

__all__ = ["EditSRRegressor"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line never waits for scikit-learn.
    if name == "EditSRRegressor":
        from editsr_jax.app.estimator import EditSRRegressor

        return EditSRRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
