"""Showing a search and its answer in a terminal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from editsr_jax.answer.records import Equation
from editsr_jax.answer.solve import Observer
from editsr_jax.app.output.notation import as_text, expression
from editsr_jax.app.output.summary import Record, tables_of

COMPILING = "Compiling for this machine. This happens once, and takes several seconds."

_NUMBERS = ("", "size", "RMSE", "R²", "value", "standard error")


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
            formula = as_text(expression(equation, names))
            bar.update(task, description=f"R² {equation.r2:z.6f}  {formula}")

        yield Observer(lambda: console.print(COMPILING, soft_wrap=True), show if is_live else None)


def _table(rows: list[list[str]]) -> Table:
    columns = (
        Column(title, justify="right", no_wrap=True)
        if title in _NUMBERS
        else Column(title, overflow="fold")
        for title in rows[0]
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows[1:]:
        table.add_row(*map(Text, row), style="bold" if row[0] == ">" else "")
    return table


def print_summary(summary: Record, console: Console) -> None:
    """The formula comes last, on a line of its own."""
    for title, rows in tables_of(summary).items():
        console.print(Text(title, style="underline"), _table(rows), "")
    verdict = summary["verdict"]
    sentences = [verdict["explanation"], *["The search was interrupted."] * summary["interrupted"]]
    sentences += [f"Not used: {', '.join(summary['unused'])}."] * bool(summary["unused"])
    console.print(Text.assemble((f"{verdict['kind'].capitalize()}. ", "bold"), " ".join(sentences)))
    console.print(Text(f"\n{summary['target']} = {summary['formula']}"), soft_wrap=True)
