"""The commands. They need no display and import no Qt."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.cli import check, fix, options, summary
from viewer.cli.terminal import FAILED, ProgressBar, complain
from viewer.core.document import repair_options
from viewer.core.run import Run

_COMMANDS = {"check": check.run, "fix": fix.run, "summary": summary.run, "merge": fix.run_merge}


def is_command(arguments: Sequence[str]) -> bool:
    """Anything else is for the window: paths, and the options that Qt itself takes."""
    first = arguments[0] if arguments else ""
    return first in _COMMANDS or first == "-h" or first.startswith("--")


def main(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    given = options.parser().parse_args(arguments)
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        job = Run.of(given.paths)
        job.repairs = repair_options(given.also, given.skip)
        job.max_text = int(given.max_size * 1e9)
        with ProgressBar() as bar, Workers(parallel=True, on_progress=bar.show) as workers:
            status = _COMMANDS[given.command](job, given, workers)
        sys.stdout.flush()
    except TracemendError as error:
        complain(f"tracemend: {error}")
        return FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    finally:
        signal.signal(signal.SIGTERM, previous)
    return status
