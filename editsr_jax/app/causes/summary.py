"""A causal model as text, as JSON and as files."""

import io
import json
from pathlib import Path

from editsr_jax.app.causes.model import CausalModel
from editsr_jax.app.output.spreadsheets import as_cell
from editsr_jax.files import write_atomically


def as_lines(model: CausalModel) -> list[str]:
    edges, lines = model.edges(), []
    widths = [max(map(len, edges[end]), default=0) for end in ("cause", "effect")]
    for edge in edges.itertuples():
        line = (
            f"{edge.cause:{widths[0]}} {'->' if edge.decided else '--'} {edge.effect:{widths[1]}}"
        )
        if len(model.resampled):
            line += f"  link {edge.confidence:4.0%}, as drawn {edge.direction_confidence:4.0%}"
        lines.append(line.rstrip())
    if not edges.decided.all():
        lines.append("-- is a link whose direction the data cannot decide.")
    if alone := [name for name in model.names if name not in {*edges.cause, *edges.effect}]:
        lines.append(f"No link found: {', '.join(alone)}.")
    lines += ["", model.assumptions, *[""] * bool(model.laws)]
    for law in model.equations():
        doubt = "" if law["decided"] else "; direction undecided"
        lines.append(
            f"{law['effect']} = {law['formula']}  (R² {law['r2']:z.4f}, {law['verdict']}{doubt})"
        )
    return lines


def as_json(model: CausalModel) -> str:
    content = {"columns": model.names, "edges": model.edges().to_dict("records")}
    content |= {"laws": model.equations(), "notes": model.notes}
    return json.dumps(content | {"assumptions": model.assumptions}, indent=2)


def write_edges(model: CausalModel, path: Path) -> None:
    edges = model.edges()
    edges[["cause", "effect"]] = edges[["cause", "effect"]].map(as_cell)
    write_atomically(path, edges.to_csv(index=False, lineterminator="\n").encode())


def write_graphml(model: CausalModel, path: Path) -> None:
    import networkx

    networkx.write_graphml(model.networkx(), content := io.BytesIO())
    write_atomically(path, content.getvalue())
