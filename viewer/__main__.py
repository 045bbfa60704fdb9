"""The `tracemend` command: a subcommand, or else the window."""

import sys

from viewer import cli


def main() -> int:
    arguments = sys.argv[1:]
    for_window = cli.window_arguments(arguments)
    if for_window is None:
        return cli.main(arguments)
    from viewer.ui import application  # the commands must work without Qt

    return application.main(*for_window)


if __name__ == "__main__":
    sys.exit(main())
