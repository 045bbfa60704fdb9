"""The options that several commands share."""

import argparse
import re

from viewer.analysis.steps import StepRange
from viewer.cli.terminal import complain
from viewer.core.document import MAX_GIGABYTES


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a file, a folder, an archive, or - for standard input",
    )
    add_max_size(parser, argparse.SUPPRESS)  # it may also stand before the command


def add_max_size(parser: argparse.ArgumentParser, default: object = MAX_GIGABYTES) -> None:
    purpose = f"refuse uncompressed text above this size (default: {MAX_GIGABYTES:g})"
    parser.add_argument("--max-size", type=_gigabytes, default=default, metavar="GB", help=purpose)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_steps(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=_steps, metavar="A[-B]", help="only these steps")
    parser.add_argument(
        "--step-label", metavar="NAME", help="for --steps: count steps by this annotation, from 1"
    )


def add_communication(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--communication",
        type=_pattern,
        default="",
        metavar="REGEX",
        help="count kernels with such names as communication too",
    )


def steps(given: argparse.Namespace) -> StepRange | None:
    if given.steps:
        first, last = given.steps
        return StepRange(first, last, given.step_label)
    if given.step_label:  # no error, since scripts that pass it must keep working
        complain("tracemend: --step-label does nothing without --steps; the whole trace counts.")
    return None


def _steps(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise argparse.ArgumentTypeError("give a step such as 3, or a range such as 3-5")
    return int(found[1]), int(found[2] or found[1])


def _gigabytes(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}\.?\d*|\.\d+", text):
        raise argparse.ArgumentTypeError("give a number of gigabytes, such as 64")
    return float(text)


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None
