"""The `gloam` command, and `python -m gloam`: both become the real program."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # Importing pathlib would take longer than the program takes to start.
    program = os.path.join(os.path.dirname(__file__), "bin", "gloam")  # noqa: PTH118, PTH120
    # A link named `darknet` to the command keeps its name.
    name = "gloam" if __name__ == "__main__" else sys.argv[0]
    os.execv(program, [name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
