"""No command and no export repeats a secret, wherever in a trace, job or snapshot it stands."""

import argparse
import re
import shlex

import pytest

from tests.privacy import planted
from tests.support import text_of
from viewer.analysis.scope import Query, Scope
from viewer.analysis.tables.registry import TABLE_NAMES, table_of
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.cli import _parser
from viewer.core.export import Destination, ExportOptions, ExportPlan
from viewer.core.questions import comparing
from viewer.core.run import Run

# A new command needs one line: here what it cannot run without, or below its name.
# A and B are inputs, and OUT is a folder. Each form of output that it offers is tried unasked.
ARGUMENTS = {
    "fix": "A -o OUT/",
    "merge": "A -o OUT/merged.json",
    "explain": "A",
    "compare": "A B",
}
CANNOT_HIDE = {"check", "predict", "query", "record", "summary"}  # they have no option for it

DISGUISES = {
    "--redact-text": (ExportOptions(words=(planted.WORD,)), re.compile(planted.WORD, re.I)),
    "--redact": (ExportOptions(redact=True), planted.IDENTITY),
    "--anonymize": (
        ExportOptions(anonymize=True, keeps_library_kernels=True, keeps_notes=False),
        re.compile(f"zq|{planted.IDENTITY.pattern}", re.I),
    ),
}
COMMANDS = next(
    action.choices
    for action in _parser()._actions
    if isinstance(action, argparse._SubParsersAction)
)


def flags_of(command):
    return COMMANDS[command]._option_string_actions


def forms_of(command):
    """The options for each form of its output."""
    flags = flags_of(command)
    yield ["--html", "OUT/page.html"] if "--html" in flags else []
    for flag in flags.keys() & {"--json", "--csv", "--align-clocks"}:
        yield [flag]
    for flag, action in flags.items():
        for choice in action.choices or ():
            yield [flag, choice, *flags.keys() & {"--json"}]


@pytest.fixture(
    scope="module", params=[planted.trace, planted.job, planted.export, planted.snapshot]
)
def inputs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs") / f"zqabove-{planted.WORD}"
    folder.mkdir()
    return [request.param(folder, number) for number in range(2)]


@pytest.fixture(autouse=True)
def without_processes(monkeypatch):
    """Starting one for each snapshot would take most of the time."""
    monkeypatch.setattr(Workers, "run_in_process", lambda _, task, argument: task(argument))


def saved_in(folder):
    """The name and the text of each file, which is then removed."""
    found = ""
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        raw = path.read_bytes()[:200] if path.suffix == ".gz" else b""  # gzip's header has a name
        found += f"{path.relative_to(folder)}\n{(raw + text_of(path)).decode(errors='replace')}\n"
        path.unlink()
    return found


def leaks(secret, text):
    return sorted({text[max(0, at.start() - 60) : at.end() + 30] for at in secret.finditer(text)})[
        :5
    ]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_covered(command):
    can_hide = flags_of(command).keys() & DISGUISES
    assert command in (ARGUMENTS if can_hide else CANNOT_HIDE)


@pytest.mark.parametrize(
    ("command", "flag"),
    [(command, flag) for command in ARGUMENTS for flag in DISGUISES if flag in flags_of(command)],
)
def test_no_command_repeats_a_secret(command, flag, inputs, run, tmp_path, monkeypatch):
    def output(*options):
        words = [*shlex.split(ARGUMENTS[command]), *options]
        result = run(command, *(dict(zip("AB", inputs, strict=True)).get(w, w) for w in words))
        assert "usage:" not in result.err
        said = result.out + result.err
        if "--anonymize" in options:  # the owner must still know which files the account is about
            said = said.replace(planted.WORD, "")
        return said + saved_in(tmp_path)

    monkeypatch.chdir(tmp_path)
    secret = DISGUISES[flag][1]
    hiding = [flag, planted.WORD] if flag == "--redact-text" else [flag]
    plain = output()
    assert secret.search(plain)
    for number, form in enumerate(forms_of(command)):
        hidden = output(*hiding, *form)
        assert leaks(secret, hidden) == [], form
        assert number or len(hidden) > len(plain) / 20  # it did answer


def tables(plan, folder):
    for document in plan.run.held.values():
        for name in TABLE_NAMES:
            try:
                table = table_of(Scope(document.index), name)
            except TracemendError:  # it is not for this kind of file
                continue
            plan.save_table(folder / f"{name}.csv", table, False)


def comparison(plan, folder):
    side = comparing.ComparedSide("", plan.run, Query()).under(plan)
    compared, _ = comparing.compare(side, side, plan.disguise, Workers())
    plan.save_comparison(folder / "compared.html", compared, False)


def merged(plan, folder):
    if plan.run.readable[0].facts.kind == "trace":
        plan.merge(folder / "merged.json", False, Workers())


def picture(plan, folder):
    """All that a picture is drawn from."""
    for document in plan.run.held.values():
        trace = plan.names_in(document.index.trace)
        series = [
            (series.pid, series.name, series.memory_of, series.key) for series in trace.series
        ]
        frames = trace.memory and trace.memory.frames
        drawn = trace.strings, trace.tracks, trace.processes, series, frames
        notes = plan.notes_shown(document), plan.path_shown(document.path)
        plan.save_picture(folder / "picture", repr((drawn, notes)).encode(), False)


def clipboard(plan, folder):
    for trace in (document.index.trace for document in plan.run.held.values()):
        copied = [plan.name_shown(trace.name_of(event)) for event in range(len(trace))]
        if trace.source:
            events = trace.valid_indexes(trace.is_timed()).tolist()
            copied += [plan.event_shown(trace, event) for event in events]
        (folder / "clipboard").write_text("\n".join(copied))


EXPORTS = {
    "save_copies": lambda plan, to: list(
        plan.save_copies(Destination(folder=to), False, Workers())
    ),
    "save_report": lambda plan, to: plan.save_report(to / "report.html", b"", False, Workers()),
    "save_comparison": comparison,
    "save_table": tables,
    "save_picture": picture,
    "merge": merged,
    "event_shown": clipboard,
}


def test_each_export_is_covered():
    saving = {name for name in vars(ExportPlan) if name.startswith("save_")}
    assert saving - EXPORTS.keys() == {"save_key"}  # which is for the owner alone


@pytest.mark.parametrize("flag", DISGUISES)
def test_no_export_of_the_window_repeats_a_secret(flag, inputs, tmp_path):
    options, secret = DISGUISES[flag]
    run = Run.of(inputs[:1]).holding_first(Workers())
    plan = ExportPlan.prepare(run, options, Workers())
    found = {}
    for name, export in EXPORTS.items():
        export(plan, tmp_path)
        text = saved_in(tmp_path)
        assert text or name == "merge"
        found[name] = leaks(secret, text)
    assert {name: places for name, places in found.items() if places} == {}
