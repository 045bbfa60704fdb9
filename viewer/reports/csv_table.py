"""Tables as CSV, with exact numbers and with names that a spreadsheet leaves as text."""

import csv
import io

from viewer.base.formatting import printable
from viewer.model.table import Table, Unit


def as_csv(table: Table, delimiter: str = ",") -> str:
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(
        c.title if c.unit in (Unit.TEXT, Unit.COUNT) else f"{c.title} ({c.unit})"
        for c in table.columns
    )
    writer.writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in table.rows()
    )
    return out.getvalue()


def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
