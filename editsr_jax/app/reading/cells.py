"""The cells under the header of a file: delimited text, a workbook, or Parquet."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from editsr_jax.app.reading.text import decode, read_bytes

_SEPARATORS = "\t;,|"
_TOO_MANY_CELLS = "more cells than the header has names"
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_LINE_BREAK = re.compile(r"\s*[\n\r\t]\s*")
_HEADER_LINES = 200
_MOST_COLUMNS = 16_384  # As in a spreadsheet.
_MOST_SHEET_CELLS = 100_000_000
_LARGEST_WORKBOOK = 1_000_000_000  # Unpacked.


class Cells(NamedTuple):
    headers: list[str]
    body: pd.DataFrame  # Indexed by line number and by position.
    sheet: str | None = None  # If the workbook has several.


class _Header(NamedTuple):
    last_line: int
    separator: str
    names: list[str]


def read_cells(path: Path, sheet: str | None, is_prose: bool = False) -> Iterator[Cells]:
    """One table, or one for each sheet that holds any. `-` is standard input.

    A table of prose starts with its header, and no cell of it is a number or a missing value.
    """
    content = read_bytes(path)
    if content.startswith(b"PK\3\4"):
        return _sheets(path, content, sheet, is_prose)
    if sheet:
        raise ValueError(f"{path} is not an xlsx workbook: leave out --sheet")
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return iter([_parquet(path, content)])
    text = decode(content, f"{path} is not a table: save it as 'CSV UTF-8', xlsx or Parquet")
    del content  # The file may be a good part of the memory.
    return iter([_delimited(str(path), text, is_prose)])


def _parquet(path: Path, content: bytes) -> Cells:
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (ValueError, OSError) as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from error
    frame = frame.reset_index(drop=not any(frame.index.names))
    body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return Cells([str(name) for name in frame.columns], body)


def _as_text(path: Path, sheet: Any) -> str:
    """With tabs between the cells."""
    sheet.reset_dimensions()  # The stated ones count cells that have only a format.
    rows = [
        [*dropwhile(lambda cell: cell is None, reversed(row))][::-1]
        for row in sheet.iter_rows(values_only=True)
    ]
    height = max((number for number, row in enumerate(rows, start=1) if row), default=0)
    if height * (width := max(map(len, rows), default=0)) > _MOST_SHEET_CELLS:
        raise ValueError(
            f"{path}: sheet {sheet.title!r} reaches row {height} and column {width}: clear any"
            " stray cells, or save the table as CSV"
        )
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    for row in rows[:height]:
        cells = [_LINE_BREAK.sub(" ", cell) if isinstance(cell, str) else cell for cell in row]
        writer.writerow(cells + [None] * (width - len(cells)))
    return text.getvalue()


def _sheets(path: Path, content: bytes, wanted: str | None, is_prose: bool) -> Iterator[Cells]:
    import openpyxl  # It is slow to import.

    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).filelist
        if sum(part.file_size for part in parts) > _LARGEST_WORKBOOK:
            raise ValueError("it unpacks to over 1 GB")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise ValueError(
            f"{path} is not a readable xlsx workbook ({error}): save it as CSV"
        ) from error
    if wanted and wanted not in book.sheetnames:
        raise ValueError(f"{path} has no sheet {wanted!r}; its sheets are {book.sheetnames}")
    visible = [page.title for page in book.worksheets if page.sheet_state == "visible"]
    for name in [wanted] if wanted else visible:
        text = _as_text(path, book[name])
        is_guess = len(visible) > 1 and not wanted
        try:
            cells = _delimited(str(path), text, is_prose)
            yield cells._replace(sheet=str(name) if is_guess else None)
        except ValueError:
            if not is_guess:
                raise


def _delimited(path: str, text: str, is_prose: bool) -> Cells:
    try:
        header_line, separator, names = _first_line(text) if is_prose else _find_header(path, text)
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from error
    if len(names) > _MOST_COLUMNS:
        raise ValueError(f"{path} has over {_MOST_COLUMNS} columns: is each row a column instead?")
    rows = io.BytesIO(text.encode(errors="replace"))
    start = sum(len(line.decode()) for line in islice(rows, header_line))
    comma_in_number = r'"\W?[\d.]*\d,\d+"' if separator == "," else r"\d,\d"
    has_commas = re.search(comma_in_number, text[start : start + 1_000_000])
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            # A large file is read in parts, so a column may hold both numbers and text.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            body = pd.read_csv(
                rows,
                dtype=str if has_commas or is_prose else None,  # 1.234 may be over a thousand.
                keep_default_na=not is_prose,
                na_values=[""],
                sep=r"\s+" if separator == " " else separator,
                header=None,
                skipinitialspace=True,
                skip_blank_lines=False,
                names=range(len(names) + 1),  # One spare, for a separator that ends each line.
                index_col=False,
            )
    except pd.errors.ParserWarning as error:  # Which pandas gives for the first line only.
        raise ValueError(f"{path}, line {header_line + 1}: {_TOO_MANY_CELLS}") from error
    except pd.errors.ParserError as error:
        reason = re.sub(r"line (\d+)", lambda m: f"line {int(m[1]) + header_line}", str(error))
        raise ValueError(f"{path} is not a table: {reason.strip()}") from error
    body.index += header_line + 1
    for line in body.pop(len(names)).dropna().index:
        raise ValueError(f"{path}, line {line}: {_TOO_MANY_CELLS}")
    return Cells(names, body.dropna(how="all"))


def _split(line: str, separator: str) -> list[str]:
    reader = csv.reader(
        [line.strip(" ").removeprefix("# ")], delimiter=separator, skipinitialspace=True
    )
    return [cell.strip() for cell in next(reader)]


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _first_lines(text: str) -> list[str]:
    return text[:2_000_000].split("\n")[:_HEADER_LINES]


def _first_line(text: str) -> _Header:
    lines = enumerate(_first_lines(text), start=1)
    number, line = next(((k, line) for k, line in lines if line.strip()), (1, ""))
    separator = next((s for s in _SEPARATORS if s in line), "\t")
    return _Header(number, separator, _split(line, separator))


def _find_header(path: str, text: str) -> _Header:
    """The fullest line of text just above the numbers. Titles above it are skipped."""
    header, lines = None, _first_lines(text)
    for number, line in enumerate(lines, start=1):
        if line.count('"') % 2 and number < len(lines) and lines[number].count('"') % 2:
            lines[number] = f"{line} {lines[number]}"  # A cell that wraps.
            continue
        unquoted = re.sub(r'"[^"]*"', "", line)
        separator = next((s for s in _SEPARATORS if s in unquoted), " ")
        if header:
            has_separator = header.separator != " " and header.separator in unquoted
            is_alike = has_separator or separator == header.separator
            row = _split(line, header.separator) if is_alike else []
            width = len(_filled(header.names))
            if len(row) >= width and any(map(_NUMBER.fullmatch, row)):
                return header
            if len(row) == len(header.names) and len(_filled(row)) <= width:
                continue  # Units, or a row whose numbers are written oddly.
        if not all(map(_NUMBER.fullmatch, _filled(names := _split(line, separator)))):
            header = _Header(number, separator, names)
    if header is None:
        raise ValueError(f"{path} needs a first line that names its columns")
    return header
