"""Usage: busy_streams.py FOLDER. Trains on late input while two other streams are held busy.

A process of its own, because a GPU has few hardware queues and the streams that other tests leave
behind could put ours in line behind a held one.
"""

import sys
from pathlib import Path

import numpy as np

import isoboost
from samples import MANY_ROWS, sample, saved

# Spins until the host opens the gate, or for so many cycles.
HOLD = """
extern "C" __global__ void hold(unsigned long long gate, long long cycles) {
  for (long long start = clock64(); !*(volatile int*)gate && clock64() - start < cycles;) {}
}
"""
LATE_CYCLES, GIVE_UP_CYCLES = 200_000_000, 30_000_000_000
DATA = sample("binary", MANY_ROWS, weighted=False)
PARAMS = {**DATA.params, "eval_metric": ["logloss", "auc"], "max_depth": 3}


def use(x, y, before_reading=lambda: None, after=lambda step: None):
    before_reading()
    matrix = isoboost.QuantileDMatrix(x, y)
    after("binning")
    model = isoboost.train(PARAMS, matrix, 3)
    after("training")
    scores = model.eval(matrix)
    after("evaluation")
    before_reading()
    predictions = model.inplace_predict(x)
    after("prediction")
    return saved(model), scores, predictions


def main():
    import cupy

    kernel = cupy.RawKernel(HOLD, "hold")
    gate = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
    gate[0] = 0

    def hold(stream, cycles):
        with stream:
            kernel((1,), (1,), (np.uint64(gate.ctypes.data), np.int64(cycles)))

    producer = cupy.cuda.Stream(non_blocking=True)
    held = {"default": cupy.cuda.Stream.null, "unrelated": cupy.cuda.Stream(non_blocking=True)}
    source, y = cupy.asarray(DATA.x), cupy.asarray(DATA.y)
    x = cupy.empty_like(source)
    cupy.cuda.runtime.deviceSynchronize()

    def write_late():
        x.fill(0)
        hold(producer, LATE_CYCLES)
        x[...] = source

    def expect_still_held(step):
        for name, stream in held.items():
            assert not stream.done, f"{step} waited for the {name} stream"

    with producer:
        use(x, y, write_late)  # CUDA itself waits for the device as it loads each new kernel
        for stream in held.values():
            hold(stream, GIVE_UP_CYCLES)
        try:
            model, scores, predictions = use(x, y, write_late, expect_still_held)
            expect_still_held("freeing the model and the matrix")
        finally:
            gate[0] = 1
    cupy.cuda.runtime.deviceSynchronize()
    np.savez(Path(sys.argv[1]) / "results", model=model, scores=scores, values=predictions.get())


if __name__ == "__main__":
    main()
