"""The SQL tables of a run. Each is put into DuckDB when a query first needs it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import numpy as np

from viewer.analysis.scope import Query, Scope
from viewer.analysis.tables.registry import SNAPSHOT_TABLES, TRACE_TABLES
from viewer.analysis.tables.slice_columns import (
    NONE,
    ArgBatch,
    SliceColumns,
    SliceTrack,
    arg_batches,
    slice_columns,
)
from viewer.base import formatting, jsontext
from viewer.base.arrays import Array
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.core.document import LoadedDocument
from viewer.core.questions import tabulating
from viewer.core.run import Outcome, Run
from viewer.core.run_files import RunFile
from viewer.model.categories import ROLE_NAMES
from viewer.model.table import Table, Unit
from viewer.model.trace import MAX_TIME

Result = TypeVar("Result")

IDS_PER_FILE = 10**10  # a slice's id is its file's number times this, plus its index in the file
NEEDS_CALLS = "the call tree is not built yet"

_TABLES_BY_KIND = {"trace": ("slices", "args", *TRACE_TABLES), "snapshot": tuple(SNAPSHOT_TABLES)}
_NAMES = {name.replace("-", "_"): name for names in _TABLES_BY_KIND.values() for name in names}
TABLE_NAMES = tuple(_NAMES)

_FRACTIONS = Unit.SHARE, Unit.BYTES_PER_SECOND, Unit.FLOPS_PER_SECOND

# Names are joined from a small table, which is three times as fast as scanning Python strings.
_SLICES = """
    create or replace view slices as
    select s.id, t.rank, n.text as name, c.text as category, {kinds}[s.role + 1] as kind,
        t.pid, t.tid, t.thread, s.ts, s.dur, {calls}, t.file
    from _slices s
    join _strings n on n.code = s.name
    join _strings c on c.code = s.category
    join _tracks t on t.code = s.track
    where s.is_slice
"""
_CALL_COLUMNS = "parent", "step", "launch", "op"


class SqlTables:
    """Makes tables from some of a run's files. Ids count all of its files, so they never change."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, run: Run, whole: Run) -> None:
        self._connection, self._run = connection, run
        self._first_ids = {m.path: n * IDS_PER_FILE for n, m in enumerate(whole.members)}
        self._whole = whole
        self.caveats: dict[str, list[str]] = {}  # by table

    def make(self, name: str, workers: Workers) -> None:
        if name == "slices":
            # A file that is not held would have to be read again for its call tree.
            self.make_slices(workers, with_calls=len(self._run.held) < len(self._run.readable))
        elif name == "args":
            self._make_args(workers)
        else:
            self._make_summary(name, workers)

    def make_slices(self, workers: Workers, with_calls: bool) -> None:
        """Make the view. Without the call tree, using one of its columns raises `NEEDS_CALLS`."""
        files = self._results("slices", self._run.each(partial(_slices, with_calls), workers))
        run = self._whole.with_members(member for member, _ in files)
        parts, strings, tracks = [], list[str](), list[tuple[RunFile, SliceTrack]]()
        for member, file in files:
            first_id, part = self._first_ids[member.path], dict(file.columns)
            part["id"] = np.arange(first_id, first_id + len(part["ts"]))
            shifts = {"name": len(strings), "category": len(strings), "track": len(tracks)}
            for key, shift in (shifts | {"ts": run.time_offset(member)}).items():
                part[key] = part[key] + shift if shift else part[key]
            parts.append(part)
            strings += map(formatting.well_formed, file.strings)
            tracks += [(member, track) for track in file.tracks]
        self._connection.register("_slices", _concatenated(parts))
        self._create("_strings", {"code": _codes(strings), "text": _texts(strings)})
        self._create("_tracks", _track_columns(tracks))
        calls = ", ".join(_call_column(key, with_calls) for key in _CALL_COLUMNS)
        self._connection.execute(_SLICES.format(kinds=list(ROLE_NAMES), calls=calls))
        self._note("slices", [(member, " ".join(file.caveats)) for member, file in files])

    def _make_args(self, workers: Workers) -> None:
        files = self._results("args", self._run.each(_args, workers))
        execute = self._connection.execute
        execute("create or replace table _unfinished (id bigint, key varchar, value varchar)")
        for member, batches in files:
            while batches:
                workers.check_cancelled()
                batch = batches.pop(0)
                texts = [text and formatting.well_formed(text) for text in batch.texts]
                ids = batch.events + self._first_ids[member.path]
                self._create("_texts", {"code": _codes(texts), "text": _texts(texts)})
                self._connection.register("_new", {"id": ids, "k": batch.keys, "v": batch.values})
                execute(
                    "insert into _unfinished select id, keys.text, vals.text from _new"
                    " join _texts keys on keys.code = k join _texts vals on vals.code = v"
                )
        execute("alter table _unfinished rename to args")

    def _make_summary(self, name: str, workers: Workers) -> None:
        query = Query(communication=self._run.communication)
        files = self._results(name, tabulating.tables(self._run, _NAMES[name], query, workers))
        if _NAMES[name] == tabulating.RANK_TABLE:  # each file has the whole job's
            self._create(name, _summary_columns([files[0][1]]))
        else:
            members = [member for member, table in files for _ in range(table.row_count)]
            origin = {
                "rank": _numbers([_rank_of(member) for member in members]),
                "file": _texts([jsontext.as_text(member.name) for member in members]),
            }
            self._create(name, _summary_columns([table for _, table in files]) | origin)
        self._note(name, [(member, table.note) for member, table in files])

    def _results(
        self, name: str, outcomes: Iterable[Outcome[Result]]
    ) -> list[tuple[RunFile, Result]]:
        """Return each file's result. An unreadable file fails the query, as sums would be off."""
        results, problem = [], "There is no trace or snapshot here."
        for outcome in outcomes:
            member, facts = outcome.member, outcome.member.facts
            if facts and _NAMES[name] not in _TABLES_BY_KIND[facts.kind]:
                others = ", ".join(_TABLES_BY_KIND[facts.kind]).replace("-", "_")
                problem = f"A {facts.kind} has no table “{name}”; it has {others}."
            elif outcome.result is not None:
                results.append((member, outcome.result))
            elif not member.skipped:
                raise TracemendError(f"{member.path}: {member.error}")
        if not results:
            raise TracemendError(problem)
        return results

    def _note(self, name: str, notes: Sequence[tuple[RunFile, str]]) -> None:
        """Store a table's caveats. If the files' caveats differ, each names its file."""
        is_shared = len({note for _, note in notes}) == 1
        texts = (note if is_shared else f"{member.name}: {note}" for member, note in notes if note)
        self.caveats[name] = list(dict.fromkeys(texts))

    def _create(self, name: str, columns: Mapping[str, Array]) -> None:
        # Without the cast, text that is all null would have no type.
        selected = ", ".join(
            f'"{key}"::varchar as "{key}"' if values.dtype == object else f'"{key}"'
            for key, values in columns.items()
        )
        self._connection.register("_new", dict(columns))
        self._connection.execute(f"create or replace table {name} as select {selected} from _new")
        self._connection.unregister("_new")


def slice_of(run: Run, id: int) -> tuple[Path, int] | None:
    """Return the file and the event that an id stands for, if the run has such a file."""
    number, event = divmod(id, IDS_PER_FILE)
    return (run.members[number].path, event) if 0 <= number < len(run.members) else None


def _slices(with_calls: bool, document: LoadedDocument, workers: Workers) -> SliceColumns:
    return slice_columns(_trace_scope(document, workers), with_calls)


def _args(document: LoadedDocument, workers: Workers) -> list[ArgBatch]:
    return list(arg_batches(_trace_scope(document, workers)))


def _trace_scope(document: LoadedDocument, workers: Workers) -> Scope:
    if document.kind != "trace":
        raise TracemendError("A snapshot has no slices.")
    return Scope(document.index, workers=workers)


def _call_column(key: str, is_made: bool) -> str:
    if not is_made:
        return f"error('{NEEDS_CALLS}')::bigint as {key}"
    first_id = "" if key == "step" else f" + (s.id - s.id % {IDS_PER_FILE})"
    return f"nullif(s.{key}, {NONE}){first_id} as {key}"


def _concatenated(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Join the files' columns, without copying if there is only one file."""
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _track_columns(tracks: Sequence[tuple[RunFile, SliceTrack]]) -> dict[str, Array]:
    def ids(key: str) -> Array:
        """Return numeric ids, or text if any row but the profiler's own span has a text id."""
        values = [getattr(track, key) for _, track in tracks]
        numbers = [v if type(v) is int and abs(v) < MAX_TIME else None for v in values]
        used = (n for n, (_, track) in zip(numbers, tracks, strict=True) if track.has_own_slices)
        return _texts(list(map(jsontext.as_text, values))) if None in used else _numbers(numbers)

    return {
        "code": _codes(tracks),
        "rank": _numbers([_rank_of(m) if t.rank is None else t.rank for m, t in tracks]),
        "pid": ids("pid"),
        "tid": ids("tid"),
        "thread": _texts([jsontext.as_text(track.title) for _, track in tracks]),
        "file": _texts([jsontext.as_text(member.name) for member, _ in tracks]),
    }


def _summary_columns(tables: Sequence[Table]) -> dict[str, Array]:
    """Put the files' tables one below the other, with the columns that any of them has."""
    columns = {}
    for key, column in {c.key: c for table in tables for c in table.columns}.items():
        values = [
            table.value(key, row) if key in table.data else None
            for table in tables
            for row in range(table.row_count)
        ]
        if column.is_text:
            columns[key] = _texts([None if v is None else jsontext.as_text(v) for v in values])
        elif column.unit is Unit.FLAG:
            columns[key] = _numbers(values, np.bool_)
        else:
            is_whole = all(v is None or (type(v) is int and abs(v) < 2**63) for v in values)
            is_whole &= column.unit not in _FRACTIONS
            columns[key] = _numbers(values, np.int64 if is_whole else np.float64)
    return columns


def _rank_of(member: RunFile) -> int | None:
    return member.rank_id.rank if member.rank_id else None


def _codes(rows: Sequence[object]) -> Array:
    return np.arange(len(rows), dtype=np.int32)


def _texts(values: Sequence[str | None]) -> Array:
    return np.array(values, object)


def _numbers(values: Sequence[Any], kind: type = np.int64) -> Array:
    """Return a column in which None is SQL's null."""
    known: Array = np.array([value or 0 for value in values], kind)
    return np.ma.array(known, mask=[value is None for value in values])
