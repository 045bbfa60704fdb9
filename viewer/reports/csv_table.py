"""Tables as CSV, with exact numbers and with names that a spreadsheet leaves as text."""

import csv
import io

from viewer.base.formatting import printable
from viewer.model.table import Column, Table, Unit


def as_csv(table: Table, delimiter: str = ",", for_programs: bool = False) -> str:
    """Programs get the columns' keys, and people their titles."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(column.key if for_programs else _title(column) for column in table.columns)
    writer.writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in table.rows()
    )
    return out.getvalue()


def _title(column: Column) -> str:
    is_plain = column.unit in (Unit.TEXT, Unit.COUNT, Unit.FLAG)
    return column.title if is_plain else f"{column.title} ({column.unit})"


def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
