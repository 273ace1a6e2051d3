"""Seeded data and short ways to train on it."""

import json
from dataclasses import dataclass, replace

import numpy as np

import isoboost

TASKS = {
    "regression": {"objective": "reg:squarederror"},
    "binary": {"objective": "binary:logistic"},
    "multiclass": {"objective": "multi:softprob", "num_class": 3},
}

# The core uses 64-bit gradients below 32,768 rows, and usually 16-bit ones from there on.
FEW_ROWS, MANY_ROWS = 2_001, 33_333


@dataclass
class Sample:
    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray | None
    types: list[str] | None
    params: dict

    def matrix(self, kind=isoboost.DMatrix, **options):
        return kind(self.x, self.y, weight=self.weight, feature_types=self.types, **options)

    def rows(self, index):
        weight = None if self.weight is None else self.weight[index]
        return replace(self, x=self.x[index], y=self.y[index], weight=weight)

    def train(self, rounds=3, **params):
        return isoboost.train({**self.params, **params}, self.matrix(), rounds)


def integers(seed, shape, high):
    """SplitMix64 of a counter. Pinned digests cannot rest on NumPy's streams, which may change."""
    z = np.arange(1, np.prod(shape) + 1, dtype=np.uint64) + np.uint64(seed << 32)
    z *= np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((z ^ z >> np.uint64(31)) % np.uint64(high)).astype(np.int64).reshape(shape)


def sample(task="regression", rows=FEW_ROWS, features=5, categories=(), weighted=True, gaps=True):
    """Data from exact arithmetic, so it is the same on every machine.

    Every third feature has few values, and every second has gaps. Each entry of `categories` adds a
    categorical feature with that many codes.
    """
    x = (integers(1, (rows, features), 2**21) - 2**20) / 2**19
    x[:, 2::3] = np.round(x[:, 2::3] * 2)  # gives both signs of zero
    signal = x[:, 0] + x[:, features // 2] * x[:, -1] / 2 + (integers(2, rows, 1001) - 500) / 512
    for index, count in enumerate(categories):
        codes = integers(10 + index, rows, count)
        signal += (integers(20 + index, count, 9)[codes] - 4) / 4
        x = np.column_stack([x, codes])
    if gaps:
        absent = integers(3, x.shape, 8) == 0
        absent[:, 1::2] = False
        x[absent] = np.nan
        signal += absent[:, 0]
    y = {"regression": signal, "binary": signal > 0.5, "multiclass": np.digitize(signal, [-1, 0.5])}
    return Sample(
        x=x.astype(np.float32),
        y=y[task].astype(np.float32),
        weight=((integers(4, rows, 999) + 1) / 300).astype(np.float32) if weighted else None,
        types=["q"] * features + ["c"] * len(categories) if categories else None,
        params=TASKS[task],
    )


def judged(objective, rows=3000, queries=60):
    """A ranking matrix's arguments. Features have few values, so all libraries bin them alike."""
    data = sample(rows=rows, gaps=False)
    return {
        "data": np.round(data.x * 8),
        "label": np.digitize(data.y, [1] if objective == "rank:map" else [0, 1, 2]),
        "qid": np.sort(integers(5, rows, queries)),
        "weight": (integers(6, queries, 8) + 1) / 4,
    }


def saved(model):
    return bytes(model.save_raw("json"))


def without_record(model):
    """The same trees with no word of how their rows were read, as XGBoost would save them."""
    document = json.loads(saved(model))
    document["learner"]["attributes"] = {}
    return isoboost.Booster(model_file=json.dumps(document).encode())


def learner_of(model):
    return json.loads(saved(model))["learner"]


def trees_of(model):
    booster = learner_of(model)["gradient_booster"]
    return booster.get("gbtree", booster)["model"]["trees"]  # dropout nests them


def intercept_of(model):
    shape = json.loads(model.save_config())["learner"]["learner_model_param"]
    return np.array(json.loads(shape["base_score"]))


def assert_still_usable(device):
    """After input that was refused, perhaps before any of it reached the device."""
    data = sample(rows=33)
    assert_same_model(data.train(1, device=device), data.train(1))


def assert_same_cuts(actual, expected):
    for ours, theirs in zip(actual.get_quantile_cut(), expected.get_quantile_cut(), strict=True):
        assert ours.tobytes() == theirs.tobytes()


def assert_same_model(actual, expected):
    """Equal bytes. Names the first difference, since pytest's own diff of a model takes minutes."""
    if saved(actual) == saved(expected):
        return
    for index, (ours, theirs) in enumerate(zip(trees_of(actual), trees_of(expected), strict=True)):
        for key in ("sum_hessian", "split_indices", "split_conditions", *ours):
            if key not in ("id", "tree_param") and ours[key] != theirs[key]:
                pairs = enumerate(zip([*ours[key], None], [*theirs[key], None], strict=False))
                node, (got, wanted) = next((i, pair) for i, pair in pairs if pair[0] != pair[1])
                raise AssertionError(f"tree {index}: {key}[{node}] is {got}, not {wanted}")
    raise AssertionError(
        f"equal trees in unequal files; intercepts {intercept_of(actual)}, {intercept_of(expected)}"
    )
