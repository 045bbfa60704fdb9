"""The `tracemend` command: a subcommand, or else the window."""

import sys

from viewer import cli


def main() -> int:
    arguments = sys.argv[1:]
    if cli.is_command(arguments):
        return cli.main(arguments)
    from viewer.ui import application  # the commands must work without Qt

    return application.main(arguments)


if __name__ == "__main__":
    sys.exit(main())
