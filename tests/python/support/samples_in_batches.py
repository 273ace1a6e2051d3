"""Rows in batches, and a short model by which to compare matrices."""

import itertools

import isoboost as xgb
from packages import on


class Batches(xgb.DataIter):
    """`batches` is a list of input_data's arguments, or a function of the pass that gives one."""

    def __init__(self, batches, **options):
        super().__init__(**options)
        self.batches, self.at, self.passes = batches, 0, 0

    def reset(self):
        self.at = 0

    def next(self, input_data):
        self.passes += self.at == 0
        batches = self.batches(self.passes) if callable(self.batches) else self.batches
        if self.at == len(batches):
            return False
        input_data(**batches[self.at])
        self.at += 1
        return True


def split(bounds, device="cpu", **arrays):
    return [
        {name: on(device, values[begin:end]) for name, values in arrays.items()}
        for begin, end in itertools.pairwise(bounds)
    ]


def model(matrix, device="cpu", **params):
    return xgb.train({"max_depth": 4, "device": device, **params}, matrix, 2).save_raw()
