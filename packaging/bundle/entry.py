"""Where the frozen program starts."""

import multiprocessing
import os
import sys

if __name__ == "__main__":
    # A Windows program without a console has no standard streams.
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    # A worker process is this same program, and goes no further than here.
    multiprocessing.freeze_support()

    from viewer.__main__ import main

    sys.exit(main())
