"""Times a CSV file's way into a DMatrix beside pyarrow's read_csv, and measures its peak memory.

Usage, on Linux: python bench/csv_reading.py ROWS FLOATS INTEGERS TIMESTAMPS
"""

import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

import isoboost

REPEATS = 5


def make_table(rows, floats, integers, timestamps):
    rng = np.random.default_rng(0)
    columns = [rng.normal(size=rows).round(6) for _ in range(floats)]
    columns += [rng.integers(0, 10**5, rows) for _ in range(integers)]
    columns += [rng.integers(10**9, 2 * 10**9, rows).astype("M8[s]") for _ in range(timestamps)]
    return pyarrow.table({f"c{place}": values for place, values in enumerate(columns)})


def cpu_seconds(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start


def peak_mebibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def added_peak(path):
    before = peak_mebibytes()
    isoboost.DMatrix(path)
    return peak_mebibytes() - before


def main():
    table = make_table(*map(int, sys.argv[1:]))
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table.csv"
        pyarrow.csv.write_csv(table, path)
        readers = (pyarrow.csv.read_csv, isoboost.DMatrix)
        times = [[cpu_seconds(read, path) for read in readers] for _ in range(REPEATS)]
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            peak = fresh.apply(added_peak, [path])
    theirs, ours = np.min(times, axis=0)
    print(f"CPU seconds: pyarrow {theirs:.2f}, DMatrix {ours:.2f}")
    print(f"MiB: table {table.nbytes / 2**20:.0f}, DMatrix's peak {peak:.0f}")


if __name__ == "__main__":
    main()
