"""Measures how often the 95% intervals of `isoboost.metrics.compare` hold the true value.

The truth is each metric on a very large sample from the same distribution.
"""

import argparse

import numpy as np

from isoboost import metrics


def classes(rng, rows):
    margin = 2 * rng.normal(size=rows) - 1
    label = rng.random(rows) < 1 / (1 + np.exp(-margin))
    scores = (1 / (1 + np.exp(-m)) for m in (margin, margin + rng.normal(size=rows)))
    return (label.astype(int), *scores), {}


def amounts(rng, rows):
    """The errors have heavy tails."""
    mean = rng.normal(size=rows)
    return (mean + rng.standard_t(8, rows), mean, mean + 0.4 * rng.normal(size=rows)), {}


def rankings(rng, queries):
    """Queries differ in how hard they are."""
    qid = np.arange(10 * queries) // 10
    grade, noise = rng.choice(3, len(qid), p=[0.7, 0.2, 0.1]), rng.lognormal(0, 0.7, queries)[qid]
    first = grade + noise * rng.normal(size=len(qid))
    return (grade, first, first + rng.normal(size=len(qid))), {"qid": qid}


CASES = {
    "accuracy": classes,
    "logloss": classes,
    "auc": classes,
    "rmse": amounts,
    "ndcg@5": rankings,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--resamples", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 500], help="rows or queries")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    print("metric, size, coverage of one score, coverage of the difference")
    for metric, draw in CASES.items():
        columns, fields = draw(rng, 100_000 if draw is rankings else 500_000)
        truth = metrics.compare(metric, *columns, resamples=20, **fields)
        for size in arguments.sizes:
            covered = np.zeros(2)
            for seed in range(arguments.trials):
                columns, fields = draw(rng, size)
                found = metrics.compare(
                    metric, *columns, resamples=arguments.resamples, seed=seed, **fields
                )
                low, high = found.first_interval
                covered += low <= truth.first <= high, found.low <= truth.difference <= found.high
            print(
                metric,
                size,
                *(f"{n / arguments.trials:.1%}" for n in covered),
                sep=", ",
                flush=True,
            )


if __name__ == "__main__":
    main()
