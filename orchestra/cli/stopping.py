"""The signals that ask a command to stop: Ctrl-C, a supervisor's SIGTERM, and the SIGHUP of a closed terminal."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable


def on_stop(begin: Callable[[], None], *, then_die: bool = False) -> None:
    """Call `begin` at the first of them. A later Ctrl-C or SIGTERM raises KeyboardInterrupt or, with `then_die`, kills.

    A later SIGHUP does nothing: one closed terminal sends it twice, from the shell and from the kernel.
    """
    # Under nohup it is ignored already, and stays so.
    heeds_hangup = sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN

    def first(*_: object) -> None:
        if heeds_hangup:
            signal.signal(signal.SIGHUP, lambda *_: None)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL if then_die else signal.default_int_handler)
        begin()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, first)
    if heeds_hangup:
        signal.signal(signal.SIGHUP, first)


def interrupt() -> None:
    raise KeyboardInterrupt
