"""Users' text in the CSV that we write."""

import re


def as_cell(text: str) -> str:
    """With an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if re.match(r"\s*[-+=@](?![\d.]+$)", text) else text
