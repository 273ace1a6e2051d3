"""Times how soon a sketched model reaches XGBoost's held-out loss on many classes.

    python bench/classes.py --device cuda             # needs CuPy, and XGBoost with CUDA
    python bench/classes.py --device cpu --scale 0.05

XGBoost trains 100 rounds with each of its strategies. isoboost, with the same parameters and a
sketch, then trains just the rounds that it needs to match each of those losses.
"""

import argparse

import numpy as np
import xgboost
from sklearn.datasets import make_classification

import isoboost
from fits import COMMON_PARAMS, WARM_UP_ROWS, class_log_loss
from machine import Machine

ROWS, HELD_OUT_ROWS, FEATURES, CLASSES = 200_000, 50_000, 100, 100
PEER_ROUNDS, MOST_ROUNDS = 100, 1_000


def compare(machine, params, train, held_out, loss, sketch):
    """Prints a line for each strategy. `train` and `held_out` are pairs of host arrays."""
    params = {**COMMON_PARAMS, "max_depth": 6, "device": machine.device, **params}
    x, y, held_x = map(machine.arrays.asarray, (*train, held_out[0]))

    def measure(library, rounds, **more):
        def fit(rows, rounds):
            matrix = library.QuantileDMatrix(x[:rows], y[:rows])
            return library.train({**params, **more}, matrix, rounds)

        fit(WARM_UP_ROWS, 2)
        seconds, model = machine.median_seconds(lambda: fit(len(y), rounds))
        return seconds, loss(held_out[1], machine.to_host(model.inplace_predict(held_x)))

    matrix, log = isoboost.QuantileDMatrix(x, y), {}
    isoboost.train(
        {**params, "sketch_outputs": sketch},
        matrix,
        MOST_ROUNDS,
        evals=[(isoboost.DMatrix(held_x, held_out[1]), "held")],
        evals_result=log,
        early_stopping_rounds=50,
        verbose_eval=False,
    )
    (curve,) = map(np.array, log["held"].values())
    for strategy in ("one_output_per_tree", "multi_output_tree"):
        peer_seconds, peer_loss = measure(xgboost, PEER_ROUNDS, multi_strategy=strategy)
        reached = curve.min() <= peer_loss
        rounds = 1 + int(np.argmax(curve <= peer_loss) if reached else curve.argmin())
        seconds, our_loss = measure(isoboost, rounds, sketch_outputs=sketch)
        print(
            f"{strategy:<20} XGBoost {peer_seconds:.3f} s, loss {peer_loss:.4f}; "
            f"isoboost {rounds} rounds, {seconds:.3f} s, loss {our_loss:.4f}; "
            + (f"{peer_seconds / seconds:.1f}x sooner" if reached else "not reached"),
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--scale", type=float, default=1, help="factor on the rows; default: 1")
    parser.add_argument("--repeats", type=int, default=1, help="default: 1")
    parser.add_argument("--sketch", type=int, default=8, help="sketch_outputs; default: 8")
    arguments = parser.parse_args()
    machine = Machine(arguments.device, arguments.scale, arguments.repeats, seed=0)
    rows = machine.scaled(ROWS)
    x, y = make_classification(
        rows + machine.scaled(HELD_OUT_ROWS),
        FEATURES,
        n_informative=10,
        n_redundant=20,
        n_classes=CLASSES,
        random_state=machine.seed,
    )
    x = x.astype(np.float32)
    print(f"{machine.hardware()}; XGBoost {xgboost.__version__}; {rows} rows")
    params = {"objective": "multi:softprob", "num_class": CLASSES}
    train, held_out = (x[:rows], y[:rows]), (x[rows:], y[rows:])
    compare(machine, params, train, held_out, class_log_loss, arguments.sketch)


if __name__ == "__main__":
    main()
