"""Showing a search and its answer, for people and as JSON."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sympy
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from editsr_jax.search.answer import Answer, Equation
from editsr_jax.search.run import Observer

COMPILING = "Compiling for this machine. This happens once, and takes several seconds."


def formula_text(equation: Equation, names: Sequence[str]) -> str:
    return sympy.sstr(equation.formula.sympy(names), full_prec=False)


def describe_front(answer: Answer, names: Sequence[str]) -> list[dict[str, Any]]:
    """One record for each equation. `complexity`, `loss` and `equation` are PySR's names."""
    return [
        {
            "complexity": equation.size,
            "loss": equation.rmse * equation.rmse,
            "rmse": equation.rmse,
            "r2": equation.r2,
            "equation": formula_text(equation, names),
            "chosen": index == answer.chosen,
        }
        for index, equation in enumerate(answer.equations)
    ]


@contextmanager
def live_progress(names: Sequence[str], is_shown: bool) -> Iterator[Observer]:
    """An observer that writes to standard error. The live line needs a terminal."""
    if not is_shown:
        yield Observer()
        return
    console = Console(stderr=True)
    best = TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
    )
    columns = (SpinnerColumn(), TimeElapsedColumn(), best)
    is_live = console.is_terminal
    with Progress(
        *columns, console=console, transient=True, expand=True, disable=not is_live
    ) as bar:
        task = bar.add_task("Searching", total=None)

        def show(equation: Equation) -> None:
            bar.update(task, description=f"R² {equation.r2:z.6f}  {formula_text(equation, names)}")

        yield Observer(lambda: console.print(COMPILING, soft_wrap=True), show if is_live else None)


def print_answer(front: list[dict[str, Any]], target: str) -> None:
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("", "size", "RMSE", "R²"))
    table = Table(*numbers, Column("formula", overflow="fold"), box=None, pad_edge=False)
    for row in front:
        cells = (">" * row["chosen"], row["complexity"], f"{row['rmse']:.3g}", f"{row['r2']:z.6f}")
        table.add_row(
            *map(str, cells), Text(row["equation"]), style="bold" if row["chosen"] else ""
        )
    console = Console()
    console.print(table)
    chosen = next(row["equation"] for row in front if row["chosen"])
    console.print(Text(f"\n{target} = {chosen}"), soft_wrap=True)
