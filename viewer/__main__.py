"""The `tracemend` command: a subcommand, or else the window."""

import atexit
import gc
import os
import signal
import sys

from viewer.base.errors import OUT_OF_MEMORY, is_out_of_memory


def main() -> int:
    try:
        return _run()
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    # Outside the except block, the error's frames and their memory have been freed.
    print(f"tracemend: {OUT_OF_MEMORY}", file=sys.stderr)
    return 2


def _run() -> int:
    # Until there is something to clean up, such as during imports, Ctrl+C just ends the program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # No linear algebra is done here, and numpy's would spin a thread for each core in each worker.
    if "record" not in sys.argv[1:4]:  # a recorded program would inherit the limit
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and tables make many objects but few cycles, so collect garbage less often.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # skips Python's last collection at exit
    from viewer import cli
    from viewer.base.workers import keep_freed_memory

    arguments = sys.argv[1:]
    for_window = cli.window_arguments(arguments)
    if for_window is None:
        gc.freeze()  # the imports' objects, which no collection needs to look at
        keep_freed_memory()
        return cli.main(arguments)
    from viewer.ui import startup  # the commands must work without Qt

    if obstacle := startup.obstacle(arguments):
        print(f"tracemend: {obstacle}", file=sys.stderr)
        return 2
    gc.disable()  # until the application has frozen the imports' objects
    startup.import_qt()
    from viewer.ui import application

    return application.main(*for_window)


if __name__ == "__main__":
    sys.exit(main())
