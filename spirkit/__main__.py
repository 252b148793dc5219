"""Where the `spirkit` command starts."""

import sys
from contextlib import suppress

from spirkit.errors import Error


def main() -> None:
    """Importing click would double the time that a plain `exec` adds to a program's start."""
    match sys.argv[1:]:
        case ["exec", "--", program, *rest] | ["exec", program, *rest] if program[:1] != "-":
            from spirkit.layer.environment import Wishes
            from spirkit.layer.executing import replace_process

            with suppress(Error):  # The command below meets it again, and words it.
                replace_process([program, *rest], Wishes())
    from spirkit import cli

    cli.main(prog_name="spirkit")


if __name__ == "__main__":
    main()
