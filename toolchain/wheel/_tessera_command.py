"""The `tessera` that pip puts on PATH: it names its own Python, and becomes the native command.

It lies outside the `tessera` package because importing that imports JAX, which takes a second and
which a `.tes` kernel does not need.
"""

import os
import signal
import sys


def main() -> None:
    command = os.path.join(os.path.dirname(__file__), "tessera/_native/bin/tessera")
    if not os.environ.get("TESSERA_PYTHON"):
        os.environ["TESSERA_PYTHON"] = sys.executable
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])
