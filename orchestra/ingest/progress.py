"""How far the reading is, on stderr: a bar on a terminal, a line now and then in a log. A quick run shows nothing."""

from __future__ import annotations

import sys
import time
from pathlib import Path
from typing import Any

from orchestra.logs import announcements

QUIET_S, REDRAW_S, LOG_EVERY_S = 1.0, 0.2, 10.0


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._on_terminal = bool(sys.stderr and sys.stderr.isatty())
        self._due = time.monotonic() + (QUIET_S if self._on_terminal else LOG_EVERY_S)
        self._bar: Any = None

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, done: int, reading: Path) -> None:
        if not self.is_due():
            return
        if self._on_terminal:
            from tqdm import tqdm

            if self._bar is None:
                shape = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} files, {desc}"
                self._bar = tqdm(total=self._total, bar_format=shape, leave=False, dynamic_ncols=True)
            self._bar.n = done
            self._bar.set_description_str(f"reading {reading.name[:40]!r}")
        else:
            announcements.info("%d/%d files, reading %s", done, self._total, reading)
        self._due = time.monotonic() + (REDRAW_S if self._on_terminal else LOG_EVERY_S)

    def clear(self) -> None:
        """Makes way for a line of text."""
        if self._bar is not None:
            self._bar.clear()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
