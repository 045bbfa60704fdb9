"""tracemend check"""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

from viewer.base.formatting import counted
from viewer.base.workers import Workers
from viewer.cli import terminal
from viewer.cli.terminal import say
from viewer.core.document import FINDINGS_PER_RULE, Finding, LoadedDocument
from viewer.core.run import Run
from viewer.rules.findings import Severity

_EXAMPLES = 5
_ADVICE = {"safe": "fix repairs this", "opt-in": "fix --also {} repairs this", "none": "no repair"}


@dataclass
class _Report:
    kind: str | None = None
    events: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    sizes: Counter[tuple[str, Severity, str]] = field(
        default_factory=Counter
    )  # rule, severity, repair

    def count(self, severity: str) -> int:
        return sum(size for key, size in self.sizes.items() if key[1] == severity)


def _report(per_rule: int, document: LoadedDocument, _: Workers) -> _Report:
    sizes = Counter(
        {(g.rule.id, g.severity, g.applicability.label): len(g) for g in document.checked.groups}
    )
    return _Report(
        document.kind, document.event_count, document.counts(), document.findings(per_rule), sizes
    )


def run(job: Run, given: Namespace, workers: Workers) -> int:
    task = partial(_report, FINDINGS_PER_RULE if given.json else _EXAMPLES)
    outcomes = terminal.reported(job, job.each(task, workers))
    reports = [(outcome, outcome.result or _Report()) for outcome in outcomes]
    if given.json:
        terminal.say_json(
            [
                {
                    "path": str(outcome.path),
                    "kind": report.kind,
                    "events": report.events,
                    "error": outcome.error,
                    "counts": report.counts,
                    "findings": [vars(finding) for finding in report.findings],
                }
                for outcome, report in reports
            ]
        )
    else:
        for outcome, report in reports:
            if report.kind:
                _print(outcome.path, report)
        if len(reports) > 1:
            say()
            rows = [
                [o.path.name, "unreadable", "", ""]
                if o.error
                else [
                    o.path.name,
                    *(f"{n:,}" for n in (r.events, r.count("error"), r.count("warning"))),
                ]
                for o, r in reports
            ]
            terminal.say_table(
                [["File", "Events", "Errors", "Warnings"], *rows], [False, True, True, True]
            )
    if terminal.failed(outcomes):
        return terminal.FAILED
    return int(any(r.count("error") or (given.strict and r.counts) for _, r in reports))


def _print(path: Path, report: _Report) -> None:
    found = [counted(n, kind) for kind in ("error", "warning") if (n := report.count(kind))]
    verdict = ", ".join(found) or "no findings"
    say(f"{path}: {report.kind}, {counted(report.events, 'event')}, {verdict}")
    for key, some in groupby(report.findings, lambda f: (f.rule, f.severity, f.repair)):
        rule, severity, repair = key
        say(f"  {severity}: {rule} ({report.sizes[key]:,}; {_ADVICE[repair].format(rule)})")
        shown = list(some)
        for finding in shown:
            say(f"    {path}{f':{finding.line}' if finding.line else ''}: {finding.message}")
        if more := report.sizes[key] - len(shown):
            say(f"    and {more:,} more")
