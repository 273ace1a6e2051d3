"""Workloads that time one call of Booster.eval with a metric that ranks rows."""

import statistics
from dataclasses import dataclass

import numpy as np

from synthetic import features_and_signal, grades, query_sizes

BINARY, FIVE_GRADES = (0,), (0, 1, 1.8, 2.4)


@dataclass(frozen=True)
class Evaluation:
    metric: str
    rows: int
    mean_query_size: int = 0  # 0: no queries
    thresholds: tuple = BINARY

    def measure(self, library, machine):
        """Seconds for an evaluation, and the metric's value."""
        rows, xp = machine.scaled(self.rows), machine.arrays
        x, signal = features_and_signal(machine, rows, 2)
        noise = xp.random.default_rng(machine.seed + 1).standard_normal(rows, dtype=np.float32)
        group = query_sizes(machine, rows, self.mean_query_size) if self.mean_query_size else None
        labels = grades(signal, self.thresholds)
        # The base margin keeps nearly all scores distinct, as a long-trained model's are.
        data = library.QuantileDMatrix(x, labels, base_margin=signal + noise, group=group)
        params = {
            "objective": "binary:logistic" if group is None else "rank:ndcg",
            "eval_metric": self.metric,
            "max_depth": 1,
            "device": machine.device,
        }
        model = library.train(params, data, 1)
        model.eval(data)

        seconds = []
        for round_ in range(1, 1 + machine.repeats):
            model.update(data, round_)  # so that no evaluation sees the scores of another
            start = machine.clock()
            line = model.eval(data)
            seconds.append(machine.clock() - start)
        return statistics.median(seconds), float(line.rpartition(":")[2])


EVALUATIONS = {
    "auc": Evaluation("auc", 11_000_000),
    "aucpr": Evaluation("aucpr", 11_000_000),
    "ndcg": Evaluation("ndcg@10", 11_000_000, 120, FIVE_GRADES),
    "map": Evaluation("map@32", 11_000_000, 120),
    "pre": Evaluation("pre@10", 11_000_000, 120),
    "aucpr-groups": Evaluation("aucpr", 11_000_000, 120),
    "ndcg-huge": Evaluation("ndcg@32", 50_000_000, 250_000, FIVE_GRADES),
    "aucpr-huge": Evaluation("aucpr", 50_000_000, 250_000),
}
