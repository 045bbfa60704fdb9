"""Tables as CSV, with exact numbers and with names that a spreadsheet leaves as text."""

import csv
import io
from collections.abc import Iterable, Sequence

from viewer.analysis.summary import Column
from viewer.base.formatting import printable


def as_csv(
    columns: Sequence[Column], rows: Iterable[Sequence[object]], delimiter: str = ","
) -> str:
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(
        c.title if c.unit in ("text", "count") else f"{c.title} ({c.unit})" for c in columns
    )
    writer.writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return out.getvalue()


def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
