"""Measured tables against their accepted models.

    python benchmarks/real.py FOLDER

FOLDER/index.jsonl has a line for each table: its `file`, `target`, `inputs` and perhaps `group`,
and the accepted model's `rmse` and number of fitted `parameters`.
"""

import json
import sys
from pathlib import Path

import pandas as pd
import sympy

from editsr_jax import EditSRRegressor


def num_fitted(formula: sympy.Expr) -> int:
    """The decimals; or, if it has none, the one scale that came out tidy."""
    return max(sum(part.is_Float for part in sympy.preorder_traversal(formula)), 1)


def compare(folder: Path, entry: dict) -> bool:
    table, group = pd.read_csv(folder / entry["file"]), entry.get("group")
    X = table[entry["inputs"] + [group] * bool(group)]
    model = EditSRRegressor(group_by=group).fit(X, table[entry["target"]])
    front, labels = model.equations_, table[group].unique() if group else [None]
    front["fitted"] = [sum(num_fitted(model.sympy(k, g)) for g in labels) for k in front.index]
    front["error"] = front.rmse / entry["rmse"]
    is_matched = bool(any((front.fitted <= entry["parameters"]) & (front.error <= 1.05)))
    chosen = front[front.chosen].iloc[0]
    print(
        f"{entry['file']:<18} {'matched' if is_matched else 'missed':<8} chosen: {chosen.error:.2f}"
        f" of the error, {chosen.fitted} constants for {entry['parameters']}: {chosen.equation}"
    )
    return is_matched


def main(folder: Path) -> None:
    entries = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    matched = [compare(folder, entry) for entry in entries]
    print(f"The front matches the accepted model on {sum(matched)} of {len(matched)} tables.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
