"""One line of progress, redrawn in place."""

import os
import sys
import threading
from collections.abc import Callable
from time import monotonic
from typing import TextIO

_REDRAW_SECONDS = 0.2
_QUIET_SECONDS = 0.5  # a fit that ends sooner shows no bar
_NOTEBOOK_COLUMNS = 110
_BAR_COLUMNS = 20


def is_interactive(stream: TextIO | None) -> bool:
    """Whether a person watches `stream`, and this is the one worker that may draw on it."""
    if os.environ.get("ISOBOOST_PROGRESS") == "0":
        return False
    processes = sys.modules.get("multiprocessing")
    if processes is not None and processes.parent_process() is not None:
        return False
    if threading.current_thread() is not threading.main_thread():
        return False
    if _is_notebook(stream):
        return True
    isatty = getattr(stream, "isatty", None)
    return isatty is not None and bool(isatty()) and os.environ.get("TERM") != "dumb"


def _is_notebook(stream: TextIO | None) -> bool:
    return any(kind.__module__.startswith("ipykernel.") for kind in type(stream).__mro__)


class Bar:
    """Uses only carriage returns, which terminals and notebooks both understand."""

    def __init__(self, stream: TextIO, rounds: int, may_stop_early: bool) -> None:
        self._stream = stream
        self._rounds = rounds
        self._bound = "at most " if may_stop_early else ""
        self._start = self._last_look = monotonic()
        self._first_look: tuple[int, float] | None = None
        self._next_look = 1
        self._text = ""

    def advance(self, queued: int, wait: Callable[[], None], scores: str) -> None:
        """Notes that `queued` rounds were asked for. Only after `wait` are they known to be done.

        A GPU takes rounds faster than it runs them, so the clock alone would call for a look too
        late. The next look is therefore also set in rounds, from the speed measured so far.
        """
        due = monotonic() - self._last_look >= _REDRAW_SECONDS
        if queued < self._next_look and not due:
            return
        wait()
        now = self._last_look = monotonic()
        if self._first_look is None:  # the first round includes binning, so it sets no pace
            self._first_look = queued, now
        rounds, seconds = queued - self._first_look[0], now - self._first_look[1]
        pace = seconds / rounds if rounds and seconds else None
        stride = queued if pace is None else min(int(_REDRAW_SECONDS / pace), 8 * queued)
        self._next_look = queued + max(stride, 1)
        if now - self._start >= _QUIET_SECONDS:
            self._draw(self._describe(queued, now - self._start, pace, scores))

    def write_above(self, line: str) -> None:
        text = self._text
        self.erase()
        self._write(line)
        self._draw(text)

    def erase(self) -> None:
        if self._text:
            self._write(f"\r{' ' * len(self._text)}\r")
            self._text = ""

    def _describe(self, done: int, elapsed: float, pace: float | None, scores: str) -> str:
        total = max(self._rounds, done)
        times = _duration(elapsed)
        if pace is not None:
            times += f", {self._bound}{_duration(pace * (total - done))} left"
        count = f"{done:>{len(str(total))}}/{total}"
        text = f"{count}  {times}  {scores}".rstrip()
        columns = self._columns() - 1  # some terminals wrap as the last column is written
        width = min(_BAR_COLUMNS, columns - len(text) - 3)
        if width >= 5:
            text = f"[{'#' * (width * done // total):-<{width}}] {text}"
        return text[:columns]

    def _columns(self) -> int:
        if _is_notebook(self._stream):
            return _NOTEBOOK_COLUMNS
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        except (AttributeError, OSError, ValueError):
            return 80

    def _draw(self, text: str) -> None:
        if text:
            covered, self._text = len(self._text), text
            self._write(f"\r{text:<{covered}}")

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"
