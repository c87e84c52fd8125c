"""`python tether.py MODULE [ARG]...` is `python -m MODULE [ARG]...`, but ends when its standard input closes.

The parent holds the other end of that pipe, and the system closes it however the parent dies, even by SIGKILL.
This also runs in Label Studio's environment, so it imports only the standard library.
"""

import os
import runpy
import signal
import sys
import threading


def _end_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
