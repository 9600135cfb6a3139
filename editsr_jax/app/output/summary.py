"""A law as plain records and sentences: what the JSON, the terminal and the report all show."""

from collections.abc import Sequence
from typing import Any

import msgspec

from editsr_jax.answer.records import Equation, Step, Verdict
from editsr_jax.app.model import Law, Model
from editsr_jax.app.output.notation import as_text, constant_names, expression, template
from editsr_jax.trees.formula import Formula
from editsr_jax.trees.node import Node, columns_of, leaf, with_children

Record = dict[str, Any]

_MEANINGS = {
    "exact": "The formula matches every row to rounding error.",
    "fits to the noise": "What the formula leaves looks like noise.",
    "approximation only": "The data holds more than this formula, or too little to check it.",
    "nothing fits": "No formula that was found predicts much better than a constant.",
}


def _describe_equation(equation: Equation, names: Sequence[str]) -> Record:
    """`complexity`, `loss` and `equation` are PySR's names."""
    return {
        "complexity": equation.size,
        "loss": equation.rmse * equation.rmse,
        "rmse": equation.rmse,
        "r2": equation.r2,
        "equation": as_text(expression(equation, names)),
    }


def describe_front(model: Model, law: Law) -> list[Record]:
    return [
        _describe_equation(equation, model.names) | {"chosen": index == law.answer.chosen}
        for index, equation in enumerate(law.answer.equations)
    ]


def _explanation(verdict: Verdict) -> str:
    evidence = [f"held-out RMSE {verdict.held_out_rmse:.3g}", f"R² {verdict.held_out_r2:z.6g}"]
    if verdict.kind != "exact":
        evidence.append(f"structure in the residuals {verdict.structure:z.1f} (noise is under 3)")
    if verdict.reduced_chi2 is not None:
        evidence.append(f"reduced χ² {verdict.reduced_chi2:.3g}")
    return f"{_MEANINGS[verdict.kind]} Evidence: {', '.join(evidence)}."


def describe_verdict(model: Model, law: Law) -> Record:
    verdict = law.answer.verdict
    return msgspec.structs.asdict(verdict) | {"explanation": _explanation(verdict)}


def describe_constants(model: Model, law: Law) -> list[Record]:
    equation, units = law.equation(), None
    if any(column.unit for column in (*model.inputs, law.target)):
        from editsr_jax.app.units import coefficient_units  # Pint takes half a second to start.

        inputs = [column.unit for column in model.inputs]
        units = [coefficient_units(f, inputs, law.target.unit) for f in equation.formulas]
    names, records = constant_names(equation, model.names), []
    for constant in law.answer.constants:
        (node, slot), value, margin = constant.place, constant.value, constant.margin
        record: Record = {"group": model.groups[constant.group]} if model.groups else {}
        record |= {"name": names.get(constant.place), "value": value, "error": constant.error}
        record["low"], record["high"] = (
            (None, None) if margin is None else (value - margin, value + margin)
        )
        record["unit"] = units and (units[constant.group].get(node, "") if slot == 0 else "")
        records.append(record)
    return records


def describe_rivals(model: Model, law: Law) -> list[Record]:
    records = []
    for rival in law.answer.rivals:
        point = {model.names[j]: value for j, value in rival.point.items()}
        where = ", ".join(f"{name} = {value:.4g}" for name, value in point.items())
        where += f" in group {model.groups[0]!r}" if model.groups else ""
        ours, theirs = rival.predictions
        advice = f"Measure at {where}: it predicts {theirs:.4g}, against {ours:.4g}."
        test = {"point": point, "prediction": theirs, "chosen_prediction": ours, "advice": advice}
        records.append(_describe_equation(rival.equation, model.names) | test)
    return records


def _outline(formula: Formula, names: Sequence[str]) -> str:
    """A subtree without its coefficients, which mean nothing out of their place."""

    def plain(node: Node) -> Node:
        if node.children:
            bare = with_children(node, [plain(child) for child in node.children])
            return bare._replace(value=round(node.value, 3))
        return leaf(-1.0 if node.value < 0 else 1.0, [round(power, 3) for power in node.powers])

    text = as_text(formula._replace(node=plain(formula.node)).sympy(names))
    return text if columns_of(formula.node) else "a constant"


def _edit_text(step: Step, names: Sequence[str]) -> str:
    if not (step.old and step.new):
        return "your formula, fitted"
    return f"{step.action}: {_outline(step.old, names)} → {_outline(step.new, names)}"


def describe_steps(model: Model, law: Law) -> list[Record]:
    return [
        {"edit": _edit_text(step, model.names)} | _describe_equation(step.equation, model.names)
        for step in law.answer.steps
    ]


def summarize(model: Model, law: Law) -> Record:
    """The object that `editsr fit --json` prints."""
    front, formula = describe_front(model, law), law.equation().formula
    chosen, used = front[law.answer.chosen], formula.used_columns
    summary = {"formula": chosen["equation"], "target": law.target.name, "rows": model.rows}
    return summary | {
        **{key: chosen[key] for key in ("complexity", "loss", "rmse", "r2")},
        "verdict": describe_verdict(model, law),
        "template": as_text(template(law.equation(), model.names)),
        "constants": describe_constants(model, law),
        "unused": [model.names[j] for j in formula.columns if j not in used],
        "rivals": describe_rivals(model, law),
        "steps": describe_steps(model, law),
        "equations": front,
        "notes": model.notes,
        "interrupted": law.answer.was_interrupted,
    }


def tables_of(summary: Record) -> dict[str, list[list[str]]]:
    """The summary's lists as titled tables of text, headers first. Empty ones are left out."""
    front = [["", "size", "RMSE", "R²", "formula"]] + [
        [
            ">" * r["chosen"],
            str(r["complexity"]),
            f"{r['rmse']:.3g}",
            f"{r['r2']:z.6f}",
            r["equation"],
        ]
        for r in summary["equations"]
    ]
    steps = [["RMSE", "edit", "formula"]]
    steps += [[f"{r['rmse']:.3g}", r["edit"], r["equation"]] for r in summary["steps"]]
    rivals = [["formula", "to tell them apart"]]
    rivals += [[r["equation"], r["advice"]] for r in summary["rivals"]]
    constants = [["group", "name", "value", "standard error", "95% interval", "unit"]]
    is_exact = summary["verdict"]["kind"] == "exact"
    for r in summary["constants"]:
        spread = ["", ""]
        if r["error"] is not None and not is_exact:
            digits = min(len(f"{abs(r['value']) / (r['error'] or 1):.0f}") + 2, 15)
            spread = [f"{r['error']:.2g}", f"{r['low']:.{digits}g} to {r['high']:.{digits}g}"]
        constants.append(
            [r.get("group", ""), r["name"], f"{r['value']:.15g}", *spread, r["unit"] or ""]
        )
    filled = [column for column in zip(*constants, strict=True) if any(column[1:])]
    is_informative = len(filled) > 2  # More than the names and values, which the formula shows.
    tables = {
        "Error against size": front,
        "From your formula to the answer": steps,
        f"Constants of {summary['template']}": [list(row) for row in zip(*filled, strict=True)]
        * is_informative,
        "Rivals that the data cannot rule out": rivals,
    }
    return {title: rows for title, rows in tables.items() if len(rows) > 1}
