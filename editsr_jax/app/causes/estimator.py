"""The scikit-learn interface to causal graphs."""

import warnings
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from editsr_jax.app.causes.checks import Pairs, read_edges, searchable
from editsr_jax.app.causes.model import CausalModel, discover_causes
from editsr_jax.app.causes.options import check_picture
from editsr_jax.app.causes.summary import as_lines
from editsr_jax.app.measurements import Measurements, holds_no_numbers
from editsr_jax.app.output.notation import expression
from editsr_jax.app.reading.frames import read_inputs
from editsr_jax.app.seeds import as_seed
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.search.settings import Settings


class CausalDiscovery(BaseEstimator):
    """Finds which column of a table drives which. Columns are given by name or by position.

    Parameters
    ----------
    known, forbidden : list of (cause, effect)
        Edges that are there, and that are not. In `forbidden`, "*" stands for every column.
    mechanisms : {"auto", "linear", "nonlinear"}
        "auto" is nonlinear if the linear graph leaves a curve in its residuals.
    equal_variance : bool
        Assume linear links and one noise variance for all columns, in their own units.
    bootstrap : int
        Rate each edge on this many resamples.
    laws : bool
        Find each column's formula in its causes, for at most `max_time` seconds each.
    max_time : float or None
    method : {"auto", "both", "local", "policy"}
        Search orders by local search, CORL's policy or both. "auto" is both if the graph is dense.
    rounds : int or None
        Restarts or iterations. By default, until several in a row gain nothing.
    reward : {"dense", "episodic"}
        The policy's: CORL-2 or CORL-1.
    policy : path or None
        A file that `train.py` wrote, in place of the shipped policy.
    random_state : int, RandomState or None
    progress : bool
        Show progress on standard error.

    Attributes
    ----------
    adjacency_ : array of 0 and 1
        [i, j] is 1 if column i causes column j. An undecided edge is entered both ways.
    edges_ : DataFrame
        `cause`, `effect` and `decided`; with `bootstrap`, `confidence` and `direction_confidence`.
    graph_ : networkx.DiGraph
    laws_ : dict
        With `laws`, a SymPy formula for each column that has causes, in causal order.
    assumptions_ : str
    notes_ : list of str
        What was left out.
    """

    def __init__(
        self,
        *,
        known: Pairs | None = None,
        forbidden: Pairs | None = None,
        mechanisms: str = CausalSettings.mechanisms,
        equal_variance: bool = False,
        bootstrap: int = 0,
        laws: bool = False,
        max_time: float | None = None,
        method: str = CausalSettings.method,
        rounds: int | None = None,
        reward: str = CausalSettings.reward,
        policy: str | PathLike | None = None,
        random_state: Any = CausalSettings.seed,
        progress: bool = False,
    ) -> None:
        self.known = known
        self.forbidden = forbidden
        self.mechanisms = mechanisms
        self.equal_variance = equal_variance
        self.bootstrap = bootstrap
        self.laws = laws
        self.max_time = max_time
        self.method = method
        self.rounds = rounds
        self.reward = reward
        self.policy = policy
        self.random_state = random_state
        self.progress = progress

    def _settings(self) -> CausalSettings:
        seed = as_seed(self.random_state)
        search = self.method, self.rounds, self.reward, fspath(self.policy or "") or None
        return CausalSettings(
            self.mechanisms, bool(self.equal_variance), *search, self.bootstrap, seed
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored."""
        settings = self._settings()
        law_settings = Settings(self.max_time, seed=settings.seed) if self.laws else None
        values, columns, text, *_ = read_inputs(X, group_by=None, min_rows=2)
        validate_data(self, X, skip_check_array=True)
        inputs = [column for column in columns if column not in text]
        notes = list(map(holds_no_numbers, text))
        numbers = values[:, [column.position for column in inputs]]
        data = searchable(Measurements(numbers, values[:, :0], inputs, [], notes))
        edges = read_edges(self.known, self.forbidden, data.inputs)
        for note in data.notes:
            warnings.warn(note, stacklevel=2)
        self.model_ = model = discover_causes(data, edges, settings, law_settings, self.progress)
        kept = [column.position for column in model.columns]
        self.adjacency_ = np.zeros((len(columns), len(columns)), int)
        self.adjacency_[np.ix_(kept, kept)] = model.graph.links.T
        self.assumptions_, self.notes_ = model.assumptions, model.notes
        return self

    def _fitted(self) -> CausalModel:
        check_is_fitted(self)
        return self.model_

    @property
    def edges_(self) -> pd.DataFrame:
        return self._fitted().edges()

    @property
    def graph_(self) -> Any:
        return self._fitted().networkx()

    @property
    def laws_(self) -> dict[str, Any]:
        names, laws = self._fitted().names, self.model_.laws
        return {names[j]: expression(m.laws[0].equation(), m.names) for j, m in laws.items()}

    def summary(self) -> str:
        """What `editsr causes` prints."""
        return "\n".join(as_lines(self._fitted()))

    def draw(self, path: str | PathLike) -> None:
        """Write the graph as an .svg, .png or .pdf picture."""
        from editsr_jax.app.causes.picture import draw

        check_picture(Path(path))
        draw(self._fitted(), Path(path))
