"""Trains on generated batches under a cap on private memory, and prints what it took as JSON.

Usage: capped_fit.py KIND CAP_MIB BATCHES CACHE_PREFIX [SMOOTH_COLUMNS]. A batch is 8 MiB of floats.
The cap is RLIMIT_DATA, which counts the heap, stacks and private mappings, but not mapped files.
It is set to CAP_MIB above what Python and NumPy have reserved by then, most of it never touched.
"""

import contextlib
import hashlib
import json
import resource
import sys

import numpy as np

import isoboost as xgb

ROWS, COLUMNS = 16384, 128


def status_mib(name):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(name + ":")) >> 10


class Generated(xgb.DataIter):
    def __init__(self, count, cache_prefix, smooth):
        super().__init__(cache_prefix)
        self.count, self.smooth, self.at, self.reads = count, smooth, 0, 0

    def reset(self):
        self.at = 0

    def next(self, input_data):
        if self.at == self.count:
            return False
        rng = np.random.default_rng(self.at)
        x = rng.integers(0, 4, (COLUMNS, ROWS), np.uint8).astype(np.float32).T
        x[:, : self.smooth] = rng.standard_normal((self.smooth, ROWS), np.float32).T
        input_data(data=x, label=x[:, 0] * x[:, -1])
        self.at, self.reads = self.at + 1, self.reads + 1
        return True


def main(kind, cap_mib, batches, cache_prefix, smooth="0"):
    np.random.default_rng()  # loads its module
    at_start = status_mib("VmData")
    if int(cap_mib):
        resource.setrlimit(resource.RLIMIT_DATA, ((at_start + int(cap_mib)) << 20,) * 2)
        with contextlib.suppress(MemoryError):
            np.empty((int(cap_mib) + 8) << 20, np.uint8)
            return {"unenforced": True}
    data = Generated(int(batches), cache_prefix, int(smooth))
    try:
        matrix = getattr(xgb, kind)(data, nthread=2)
        booster = xgb.Booster({"max_depth": 3, "nthread": 2})
        booster.update(matrix, 0)
    except (xgb.core.XGBoostError, MemoryError) as error:
        return {"error": str(error)}
    return {
        "model": hashlib.sha256(booster.save_raw()).hexdigest(),
        "score": float(booster.eval(matrix).split(":")[1]),
        "floats_mib": matrix.num_row() * COLUMNS * 4 >> 20,
        "VmData_at_start": at_start,
        "passes": data.reads // data.count,
        **{name: status_mib(name) for name in ("VmData", "RssAnon", "RssFile", "VmHWM")},
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
