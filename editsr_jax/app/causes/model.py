"""A causal graph over named columns: what the command and the estimator share."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from editsr_jax.app.measurements import Column, Measurements
from editsr_jax.app.model import Model
from editsr_jax.app.output.notation import as_text, expression
from editsr_jax.causal.graphs import Edges, places_in
from editsr_jax.causal.pipeline import Graph, find_graph, resampled_links
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.search.settings import Settings

Record = dict[str, Any]


class CausalModel(NamedTuple):
    columns: list[Column]
    graph: Graph
    resampled: np.ndarray  # [resamples, effects, causes]
    laws: dict[int, Model]  # For each variable that has causes, in causal order.
    assumptions: str
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def edges(self) -> pd.DataFrame:
        """Causes first. An undecided edge is listed once."""
        links, places = self.graph.links, places_in(self.graph.dag)
        effects, causes = np.nonzero(self.graph.dag)
        order = np.lexsort((places[effects], places[causes]))
        effects, causes, names = effects[order], causes[order], np.array(self.names, object)
        is_decided = ~links[causes, effects]
        table = {"cause": names[causes], "effect": names[effects], "decided": is_decided}
        if len(self.resampled):
            forth, back = self.resampled[:, effects, causes], self.resampled[:, causes, effects]
            table["confidence"] = np.mean(forth | back, axis=0)
            table["direction_confidence"] = np.mean(forth & (back != is_decided), axis=0)
        return pd.DataFrame(table)

    def equations(self) -> list[Record]:
        is_open = self.graph.links & self.graph.links.T
        return [
            {
                "effect": self.names[effect],
                "formula": as_text(expression(model.laws[0].equation(), model.names)),
                "r2": model.laws[0].equation().r2,
                "verdict": model.laws[0].answer.verdict.kind,
                "decided": not np.any(is_open[effect] & self.graph.dag[effect]),
            }
            for effect, model in self.laws.items()
        ]

    def networkx(self) -> Any:
        import networkx

        graph = networkx.DiGraph(assumptions=self.assumptions)
        graph.add_nodes_from(self.names)
        for edge in self.edges().to_dict("records"):
            ends = edge.pop("cause"), edge.pop("effect")
            graph.add_edges_from([ends] if edge["decided"] else [ends, ends[::-1]], **edge)
        for equation in self.equations():
            graph.nodes[equation["effect"]]["formula"] = equation["formula"]
        return graph


def _assumptions(graph: Graph, settings: CausalSettings) -> str:
    shape = "smooth" if graph.is_nonlinear else "linear"
    noise = "noise of the same variance in every column" if settings.equal_variance else "noise"
    scale = ", once ranks are turned into normal scores," * graph.is_ranked
    return (
        f"Assumes independent rows, no hidden common causes, no feedback, and that{scale} each"
        f" column is a {shape} function of its causes plus independent {noise}."
    )


def _find_laws(data: Measurements, graph: Graph, settings: Settings, shows: bool) -> dict:
    from editsr_jax.app.discovery import discover, prepare
    from editsr_jax.app.hints import Hints

    laws = {}
    for effect in np.argsort(places_in(graph.dag)).tolist():
        if len(causes := np.flatnonzero(graph.dag[effect])):
            inputs, target = [data.inputs[j] for j in causes], [data.inputs[effect]]
            table = Measurements(data.X[:, causes], data.X[:, [effect]], inputs, target, [])
            laws[effect] = discover(prepare(table, Hints()), settings, shows)
            if laws[effect].laws[0].answer.was_interrupted:
                raise KeyboardInterrupt
    return laws


def discover_causes(
    data: Measurements,
    edges: Edges,
    settings: CausalSettings,
    law_settings: Settings | None,
    shows_progress: bool,
) -> CausalModel:
    """`data` is `searchable`."""
    console = Console(stderr=True, quiet=not (shows_progress and sys.stderr.isatty()))
    with console.status("Searching. The first table of its size also has to compile."):
        graph = find_graph(data.X, edges, settings)
    resamples = resampled_links(data.X, edges, settings, graph)
    resampled = [
        *track(resamples, "Resampling", settings.bootstrap, console=console, transient=True)
    ]
    laws = _find_laws(data, graph, law_settings, shows_progress) if law_settings else {}
    return CausalModel(
        data.inputs, graph, np.array(resampled), laws, _assumptions(graph, settings), data.notes
    )
