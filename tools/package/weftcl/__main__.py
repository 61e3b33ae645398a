"""Becomes the `weft` executable, which stays in this package because the driver looks for it here."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the programs that `weft` runs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin/weft"), ["weft", *sys.argv[1:]])


if __name__ == "__main__":
    main()
