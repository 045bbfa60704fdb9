"""The command line's arguments."""

import argparse
import re
from pathlib import Path

from viewer.analysis.steps import PROFILER_STEP, StepRange
from viewer.base.errors import TracemendError
from viewer.base.formatting import parse_duration
from viewer.reading import MAX_TEXT
from viewer.version import __version__
from viewer.writing.options import ExportOptions


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="tracemend",
        usage="tracemend [PATH...]\n       tracemend {check,fix,summary,merge} PATH... [options]",
        description="View and repair PyTorch profiler traces and CUDA memory snapshots. "
        "Without a command, the window opens.",
    )
    top.add_argument("--version", action="version", version=f"tracemend {__version__}")
    top.set_defaults(also=[], skip=[])
    commands = top.add_subparsers(dest="command", required=True, prog="tracemend")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        sub.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file or a folder")
        sub.add_argument(
            "--max-size",
            type=_gigabytes,
            default=MAX_TEXT / 1e9,
            metavar="GB",
            help="refuse uncompressed text above this size (default: %(default)g)",
        )
        return sub

    check = command("check", "list what is wrong with files")
    check.add_argument("--strict", action="store_true", help="exit with 1 for warnings too")
    fix = command("fix", "save repaired copies")
    fix.add_argument("-o", "--output", metavar="OUT", help="a file, or for several inputs a folder")
    summary = command("summary", "show device time and top kernels, or peak memory")
    summary.add_argument(
        "--communication",
        type=_pattern,
        default="",
        metavar="REGEX",
        help="count kernels with such names as communication too",
    )
    merge = command("merge", "save several ranks as one repaired trace")
    merge.add_argument("-o", "--output", required=True, metavar="OUT", help="the file to write")
    for sub in (check, summary):
        sub.add_argument("--json", action="store_true", help="print JSON")
    for sub in (fix, merge):
        _add_saving(sub)
    for sub in (fix, merge, summary):
        sub.add_argument("--steps", type=_steps, metavar="A[-B]", help="only these profiler steps")
        sub.add_argument(
            "--step-label",
            default=PROFILER_STEP,
            metavar="NAME",
            help="count steps by this annotation, from 1",
        )
    return top


def _add_saving(sub: argparse.ArgumentParser) -> None:
    def repeatable(flag: str, value: str, purpose: str) -> None:
        sub.add_argument(flag, action="append", default=[], metavar=value, help=purpose)

    repeatable("--also", "RULE", "make an opt-in repair too")
    repeatable("--skip", "RULE", "leave out a safe repair")
    sub.add_argument("--force", action="store_true", help="replace an existing output")
    sub.add_argument("--redact", action="store_true", help="remove hosts, users, jobs and paths")
    repeatable("--redact-text", "TEXT", "remove this text wherever it occurs")
    sub.add_argument(
        "--time", type=_time, metavar="A-B", help="only this time after the start, as in 10ms-25ms"
    )
    sub.add_argument("--drop-python", action="store_true", help="leave out Python frames")


def steps(given: argparse.Namespace) -> StepRange | None:
    return StepRange(given.steps[0], given.steps[1], given.step_label) if given.steps else None


def sharing(given: argparse.Namespace) -> ExportOptions:
    if given.steps and given.time:
        raise TracemendError("Give either --steps or --time.")
    words = tuple(given.redact_text)
    return ExportOptions(steps(given), given.time, given.drop_python, given.redact, words)


def _steps(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise argparse.ArgumentTypeError("give a step such as 3, or a range such as 3-5")
    return int(found[1]), int(found[2] or found[1])


def _time(text: str) -> tuple[int, int]:
    try:
        first, last = (0 if part == "0" else parse_duration(part) for part in text.split("-"))
    except (TracemendError, ValueError):
        first = last = 0
    if first >= last:
        raise argparse.ArgumentTypeError("give a range such as 10ms-25ms")
    return first, last


def _gigabytes(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}\.?\d*|\.\d+", text):
        raise argparse.ArgumentTypeError("give a number of gigabytes, such as 64")
    return float(text)


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None
