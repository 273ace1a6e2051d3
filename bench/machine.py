"""The device that a measurement runs on, and how time is taken there."""

import importlib
import os
import platform
import re
import statistics
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Machine:
    device: str
    scale: float
    repeats: int
    seed: int

    @property
    def arrays(self):
        """NumPy or CuPy, whichever lives on the device."""
        return importlib.import_module("cupy") if self.device == "cuda" else np

    def to_host(self, array):
        return array if isinstance(array, np.ndarray) else self.arrays.asnumpy(array)

    def scaled(self, rows):
        return max(int(rows * self.scale), min(rows, 5_000))

    def clock(self):
        """The time once the device has finished all that it was given."""
        if self.device == "cuda":
            self.arrays.cuda.Device().synchronize()
        return time.perf_counter()

    def median_seconds(self, work):
        """The median time of `work()`, and its last result."""
        seconds = []
        for _ in range(self.repeats):
            result = None  # so that two results never hold memory together
            start = self.clock()
            result = work()
            seconds.append(self.clock() - start)
        return statistics.median(seconds), result

    def used_bytes(self):
        """All that is in use on the card, or this process's resident memory."""
        if self.device == "cuda":
            free, total = self.arrays.cuda.runtime.memGetInfo()
            return total - free
        statm = Path("/proc/self/statm")
        return (
            int(statm.read_text().split()[1]) * os.sysconf("SC_PAGESIZE") if statm.exists() else 0
        )

    @contextmanager
    def watching_memory(self):
        """Gives a list that gets the megabytes in use above the level at entry, every 10 ms."""
        base, samples, done = self.used_bytes(), [0.0], threading.Event()

        def watch():
            while not done.wait(0.01):
                samples.append((self.used_bytes() - base) / 1e6)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield samples
        finally:
            done.set()
            watcher.join()

    def hardware(self):
        if self.device == "cuda":
            return self.arrays.cuda.runtime.getDeviceProperties(0)["name"].decode()
        cpuinfo = Path("/proc/cpuinfo")
        if not cpuinfo.exists():
            return f"{platform.machine()}, {os.cpu_count()} cores"
        name = re.search(r"model name\s*: (.*)", cpuinfo.read_text())
        return f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
