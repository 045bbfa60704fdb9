"""On a small file, importing takes longer than the work. So nothing imports more than it uses."""

import subprocess
import sys

import pytest

from tests.support import DAMAGED

WINDOW = "PySide6", "pyqtgraph", "viewer.ui", "viewer.view"
OTHER_FORMATS = "sqlite3", "viewer.reading.snapshot.assemble", "viewer.reading.importers.nsight"
PAGES = "jinja2", "viewer.reports.html_report"
SAVING = "viewer.writing.trace_file", "viewer.writing.edit_plan"
DISGUISES = "msgspec", "viewer.privacy.anonymize", "viewer.privacy.scan"
DIAGNOSES = ("viewer.verdicts.time.causes",)
JOBS = "viewer.analysis.job.matching", "viewer.verdicts.job"
ANSWERS = "viewer.verdicts", "viewer.analysis.tables", "viewer.analysis.replay"

# Each call, and what it must do without.
CALLS = {
    "check FILE": (*SAVING, *DISGUISES, *ANSWERS),
    "fix FILE -o out.json": ANSWERS,
    "fix FILE -o out.json --redact": ANSWERS,
    "merge FILE -o out.json --redact": DIAGNOSES,
    "summary FILE": (*SAVING, *DISGUISES, *DIAGNOSES),
    "summary FILE --table steps": (*SAVING, *DISGUISES, *DIAGNOSES),
    "predict FILE --if host=0": (*SAVING, *DISGUISES),
    "explain FILE": (*SAVING, *DISGUISES, *JOBS, "viewer.verdicts.compare", "viewer.core.export"),
    "compare FILE FILE": (*SAVING, *DISGUISES),
}


def imported_by(code, *arguments, folder=None):
    script = f"import sys; {code}; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr
    modules = set(done.stderr.splitlines()[-1].split())
    assert "viewer.model.trace" in modules
    return modules


@pytest.mark.parametrize("call", CALLS)
def test_a_command_imports_only_what_it_uses(call, tmp_path):
    arguments = [DAMAGED if word == "FILE" else word for word in call.split()]
    code = "from viewer.__main__ import main; assert main() < 2"
    modules = imported_by(code, *arguments, folder=tmp_path)
    assert modules & {*WINDOW, *OTHER_FORMATS, *PAGES, "multiprocessing", *CALLS[call]} == set()


def test_the_window_starts_without_what_sharing_and_comparing_need():
    modules = imported_by("import viewer.ui.application")
    assert modules & {*OTHER_FORMATS, *PAGES, *DISGUISES, "viewer.ui.comparing"} == set()
