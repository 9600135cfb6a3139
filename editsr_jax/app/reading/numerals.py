"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or 5%. What is ambiguous is refused."""

import re

import numpy as np
import pandas as pd

_MISSING = r"(?i)|-+|[\N{EN DASH}\N{EM DASH}?.]|n\.?/?[ad]\.?|nan|null|none|missing|#[a-z/0]+[!?]?"
_SPACES = (
    "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
)
_CURRENCY = r"\s*[$€£¥]\s*"
# Such as "2 kg", but not a date or a time.
_QUANTITY = r"(?!\d\d?\.\d\d?\.\d\d)\W{0,2}\d[\d.,]*([eE][-+]?\d+)?[^\d/:-]*"
_SAMPLED_ROWS = 2000


def _pattern(decimal: str) -> str:
    point, comma = re.escape(decimal), re.escape({".": ",", ",": "."}[decimal])
    whole = rf"(\d+|[1-9]\d{{0,2}}({comma}\d{{2}})*({comma}\d{{3}})+)"
    return rf"[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?"


def _plain(cells: pd.Series) -> pd.Series:
    """The cells as text, without whatever means the same under either decimal mark."""
    text = cells.dropna().astype(str).astype(object).str.strip().str.removeprefix("'")
    text = text[~text.str.fullmatch(_MISSING)].str.replace(_CURRENCY, "", regex=True)
    for old, new in {
        "[\N{MINUS SIGN}\N{EN DASH}]": "-",
        rf"(?<=\d){_SPACES}(?=\d{{3}}(?!\d))": "",
        r"^\(([\d.,]+)\)$|^([\d.,]+)-$": r"-\1\2",
        r"(?<=\d)[dD](?=[-+]\d+$)": "e",
        r"(?<=\d)\s*%$": "e-2",
    }.items():
        text = text.str.replace(old, new, regex=True)
    return text


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "biuf"


def decimal_mark(body: pd.DataFrame) -> str | None:
    """The one that some cells need and none contradicts. None if that does not settle it."""
    sample = body.iloc[:: len(body) // _SAMPLED_ROWS + 1]
    texts = [_plain(cells) for _, cells in sample.items() if _is_text(cells)]
    text = pd.concat([pd.Series(dtype=object), *texts])
    with_point, with_comma = (text.str.fullmatch(_pattern(mark)).astype(bool) for mark in ".,")
    has_points = (with_point & ~with_comma).any() or (sample.select_dtypes("float") % 1 > 0).any(
        axis=None
    )
    has_commas = (with_comma & ~with_point).any()
    return None if has_points == has_commas else "." if has_points else ","


def _at_a_glance(cells: pd.Series, mark: str | None) -> pd.Series:
    """NaN for the cells that need a closer look, which are few."""
    if cells.dtype == object and mark != ",":
        return pd.to_numeric(cells, errors="coerce").astype(np.float64)
    text = cells.astype("string[pyarrow]").str.strip()
    is_plain = text.str.fullmatch(rf"-?[0-9]+([{mark or '.'}][0-9]*)?([eE][-+]?[0-9]+)?")
    numbers = text.where(is_plain).str.replace(",", ".").astype("float64[pyarrow]")
    return pd.Series(numbers.to_numpy(np.float64, na_value=np.nan), cells.index)


def to_numbers(cells: pd.Series, mark: str | None, may_be_text: bool) -> np.ndarray:
    """NaN for a missing cell. A column of labels gives no numbers at all, if `may_be_text`."""
    if not _is_text(cells):
        is_empty = may_be_text and cells.isna().all()
        return np.zeros(0) if is_empty else cells.to_numpy(np.float64, na_value=np.nan)
    numbers = _at_a_glance(cells, mark)
    slow = cells[numbers.isna()].dropna()
    has_numbers = (
        numbers.notna().any() or _plain(slow[:_SAMPLED_ROWS]).str.fullmatch(_QUANTITY).any()
    )
    if may_be_text and not has_numbers:
        return np.zeros(0)
    text = _plain(slow)
    if mark:
        standard = text.str.replace({".": ",", ",": "."}[mark], "").str.replace(",", ".")
        text = text.mask(text.str.fullmatch(_pattern(mark)).astype(bool), standard)
    numbers[text.index] = pd.to_numeric(text, errors="coerce")
    unread = text[numbers[text.index].isna()]
    for line in unread.index:
        raise ValueError(
            f"column {cells.name!r}, line {line}: {str(cells[line]).strip()!r} is not a plain"
            " number; write it like 1234.5, or empty the cell"
        )
    return numbers.to_numpy()
