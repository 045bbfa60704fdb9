"""One self-contained HTML page about some files. It has no scripts and loads nothing."""

import base64
import html
from collections.abc import Iterator, Sequence

from viewer.analysis.steps import StepRange
from viewer.analysis.summary import Table, summarize
from viewer.base import formatting
from viewer.model.trace import Trace
from viewer.privacy.redact import REDACTION_CAVEAT, Redactor
from viewer.rules.findings import Applicability, CheckResult, FindingGroup
from viewer.version import __version__

_ROWS, _EXAMPLES = 15, 5
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --line: #8884; --faint: light-dark(#626C7A, #9AA4B2); }
body { font: 14px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 32px auto; padding: 0 20px;
  overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0; } h2 { font-size: 18px; margin: 32px 0 8px; }
h3 { font-size: 14px; margin: 20px 0 4px; } p, ul { margin: 4px 0; }
img { width: 100%; border: 1px solid var(--line); border-radius: 6px; margin-top: 16px; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: 3px 8px; border-bottom: 1px solid var(--line); }
th, .faint { color: var(--faint); font-weight: normal; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.finding { border-left: 3px solid var(--line); padding-left: 12px; }
.error { border-color: #D4382C; } .warning { border-color: #E07B16; }
</style>"""


def report(
    files: Sequence[tuple[str, CheckResult]],
    picture: bytes,
    redactor: Redactor | None,
    steps: StepRange | None = None,
) -> bytes:
    names = [redactor.file_name(name) if redactor else name for name, _ in files]
    title = _text(names[0] if len(names) == 1 else f"{len(names)} ranks")
    privacy = f" Redacted. {REDACTION_CAVEAT}" if redactor else ""
    image = base64.b64encode(picture).decode()
    parts = [
        f"{_HEAD}<title>{title}</title></head><body><h1>{title}</h1>",
        f'<p class="faint">Report by Tracemend {__version__}.{privacy}</p>',
        f'<img alt="The timeline" src="data:image/png;base64,{image}">',
    ]
    for name, (_, checked) in zip(names, files, strict=True):
        of = f" of {_text(name)}" * (len(files) > 1)
        trace = _redacted(checked.repaired, redactor)
        parts.append(f"<h2>Findings and repairs{of}</h2>")
        parts += [part for group in checked.groups for part in _group(group, trace)] or [
            "<p>None.</p>"
        ]
        summary = summarize(trace, None if trace.memory else steps)
        scope = redactor.scrub(summary.scope) if redactor else summary.scope
        parts.append(f"<h2>Summary{of}: {_text(scope)}</h2>")
        parts += [part for table in summary.tables() for part in _table(table)]
    return "\n".join([*parts, "</body></html>\n"]).encode()


def _redacted(trace: Trace, redactor: Redactor | None) -> Trace:
    """Names are scrubbed before anything shortens them, which could cut a secret in two."""
    if not redactor:
        return trace
    processes = {
        pid: process._replace(
            name=redactor.label(process.name), label=redactor.scrub(process.label)
        )
        for pid, process in trace.processes.items()
    }
    strings = [redactor.scrub(text) for text in trace.strings]
    return trace.replace(strings=strings, processes=processes, derived=trace.derived)


def _text(text: str) -> str:
    return html.escape(formatting.printable(text))


def _group(group: FindingGroup, trace: Trace) -> Iterator[str]:
    rule = group.rule
    state = (
        "repaired"
        if group.repaired
        else "no repair"
        if group.applicability is Applicability.NONE
        else "not repaired"
    )
    yield f'<div class="finding {"" if rule.compatibility_only else group.severity}">'
    yield f'<h3>{rule.title} <span class="faint">{len(group):,} × {rule.id}, {state}</span></h3>'
    yield f"<p>{_text(rule.problem)}</p><p><b>Repair:</b> {_text(rule.remedy)}</p><ul>"
    for number, _, line in group.places(trace, _EXAMPLES):
        yield f"<li>{f'Line {line:,}: ' if line else ''}{_text(group.message(trace, number))}</li>"
    yield "</ul></div>"


def _table(table: Table) -> Iterator[str]:
    if not table.rows:
        return
    looks = ["" if column.unit == "text" else ' class="number"' for column in table.columns]
    yield f"<h3>{_text(table.title)}</h3><table><tr>"
    yield from (f"<th{look}>{c.title}</th>" for c, look in zip(table.columns, looks, strict=True))
    for row in table.rows[:_ROWS]:
        cells = zip(table.columns, looks, row, strict=True)
        yield "</tr><tr>" + "".join(f"<td{look}>{_text(c.show(v))}</td>" for c, look, v in cells)
    yield "</tr></table>"
