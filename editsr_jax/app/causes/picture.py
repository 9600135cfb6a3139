"""A causal graph as a picture, with causes to the left of their effects."""

import io
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Curve

from editsr_jax.app.causes.model import CausalModel
from editsr_jax.causal.graphs import Mask, places_in
from editsr_jax.files import write_atomically

_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "editsr"}
_LONGEST_NAME = 28
_MOST_PIXELS = 6000


def _layout(dag: Mask) -> tuple[np.ndarray, dict[tuple[int, int], np.ndarray]]:
    """Each variable's point, and each edge's: it takes a place in every layer that it crosses."""
    layer = np.zeros(len(dag), int)
    for variable in np.argsort(places_in(dag)):
        layer[variable] = np.max(layer[dag[variable]] + 1, initial=0)
    for source in np.flatnonzero(~dag.any(axis=1) & dag.any(axis=0)):
        layer[source] = layer[dag[:, source]].min() - 1
    layers, routes = layer.tolist(), {}
    for effect, cause in np.argwhere(dag).tolist():
        crossed = range(layer[cause] + 1, layer[effect])
        routes[effect, cause] = [cause, *range(len(layers), len(layers) + len(crossed)), effect]
        layers += crossed
    x, y = np.array(layers), np.arange(len(layers), dtype=float)
    left, right = np.array([p for r in routes.values() for p in pairwise(r)], int).reshape(-1, 2).T
    room = np.where(np.arange(len(x)) < len(dag), 1.0, 0.4)
    for near, far in [(right, left), (left, right)] * 4 + [(right, left)]:
        for column in np.unique(x)[:: 1 if near is right else -1]:
            # Sorting by the neighbours' mean height undoes most crossings.
            pull = (np.bincount(near, y[far], len(x)) + y / 100) / (
                np.bincount(near, None, len(x)) + 0.01
            )
            members = np.flatnonzero(x == column)
            members = members[np.argsort(pull[members], kind="stable")]
            y[members] = np.cumsum(room[members]) - (room[members] + room[members].sum()) / 2
    points = np.column_stack([x, y])
    return points[: len(dag)], {edge: points[route] for edge, route in routes.items()}


def _curve(route: np.ndarray) -> Curve:
    """Straight at both ends, and level where it crosses a layer."""
    points, pull = [route[0]], np.tile([0.4, 0], (len(route), 1))
    pull[0], pull[-1] = (route[1] - route[0]) / 3, (route[-1] - route[-2]) / 3
    for k in range(1, len(route)):
        points += [route[k - 1] + pull[k - 1], route[k] - pull[k], route[k]]
    return Curve(points, [Curve.MOVETO, *[Curve.CURVE4] * (len(points) - 1)])


def _figure(model: CausalModel) -> Figure:
    names = [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in model.names]
    points, routes = _layout(model.graph.dag)
    half = np.array([0.05 * max(map(len, names)) + 0.1, 0.16])  # Of a box, in inches.
    scale = np.array([2 * half[0] + 1, 0.6])
    everything = np.vstack([points, *routes.values()]) * scale
    low, high = everything.min(axis=0) - half - 0.1, everything.max(axis=0) + half + 0.1
    figure = Figure(tuple(high - low))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    axes.set_axis_off()
    for name, (x, y) in zip(names, points * scale, strict=True):
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#e8f0fa", "edgecolor": "#41648c"}
        axes.text(x, y, name, ha="center", va="center", bbox=box)
    reach = np.array(
        [text.get_window_extent().width / figure.dpi / 2 + 0.07 for text in axes.texts]
    )
    for (effect, cause), route in routes.items():
        route = route * scale
        route[0, 0] += reach[cause]
        route[-1] += [-reach[effect], np.clip(route[-2, 1] - route[-1, 1], -1, 1) * 0.1]
        is_open = model.graph.links[cause, effect]
        seen = (
            model.resampled[:, [effect, cause], [cause, effect]] if len(model.resampled) else [[1]]
        )
        style: dict = {"arrowstyle": "-", "linestyle": "--"} if is_open else {"arrowstyle": "-|>"}
        alpha = 0.2 + 0.8 * float(np.any(seen, axis=1).mean())
        axes.add_artist(
            FancyArrowPatch(
                path=_curve(route), mutation_scale=12, color="0.2", alpha=alpha, **style
            )
        )
    legend = ["Dashed: direction undecided."] * bool(
        np.any(model.graph.links & model.graph.links.T)
    )
    legend += ["Paler: found in fewer resamples."] * bool(len(model.resampled))
    figure.text(0, 0, " ".join(legend), va="top", fontsize=8, color="0.4")
    return figure


def draw(model: CausalModel, path: Path) -> None:
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = _figure(model)
        dpi = min(150, _MOST_PIXELS / figure.get_size_inches().max())
        figure.savefig(content, format=path.suffix[1:].lower(), dpi=dpi, bbox_inches="tight")
    write_atomically(path, content.getvalue())
