"""Every objective with labels that suit it, on features with few values, so that all bin alike.

Run with XGBoost 3.5 to write fixtures/objectives_3_5.json, which holds what that release gives.
"""

import json
from dataclasses import dataclass, field

import numpy as np

import locations
from samples import integers, intercept_of, trees_of

FIXTURE = locations.FIXTURES / "objectives_3_5.json"


@dataclass
class Case:
    objective: str
    labels: str
    extra: dict = field(default_factory=dict)
    # To read its files.
    needs_3_4: bool = False
    needs_3_5: bool = False

    @property
    def params(self):
        return {"objective": self.objective, "max_depth": 2, "nthread": 1, **self.extra}

    def arguments(self, weighted=True, rows=600):
        """For the DMatrix of either library. Exact arithmetic makes them the same everywhere."""
        x = integers(1, (rows, 4), 6).astype(np.float32)
        noise = (integers(2, (rows, 3), 2**20) - 2**19) / 2**19
        signals = (x[:, :3] - 2.5) / 2 + (x[:, 3:] > 2) * x[:, [1, 2, 0]] / 4 + noise
        real, kind = signals[:, 0], integers(3, rows, 4)
        time = (real + 3) ** 2 / 8
        fields = {"data": x}
        if self.labels == "bounds":  # exact, an interval, and censored on either side
            fields["label_lower_bound"] = time * np.array([1, 0.75, 1, 0])[kind]
            fields["label_upper_bound"] = time * np.array([1, 1.5, np.inf, 1.25])[kind]
        else:
            fields["label"] = {
                "real": real,
                "small": real / 4,
                "near_one": 1 + real / 4,
                "positive": np.where(kind == 0, 1, time),
                "count": np.floor(time),
                "binary": real > 0.75,
                "share": np.clip(real / 4 + 0.4, 0, 1),
                "class": np.digitize(real, [-0.25, 1]),
                "censored": np.where(kind == 0, -time, time),
                "targets": signals,
                "flags": signals > [0.5, 0, 1],
                "counts": np.floor((signals + 3) ** 2 / 8),
            }[self.labels].astype(np.float32)
        ranking = self.objective.startswith("rank:")
        if ranking:
            fields["group"] = [20] * (rows // 20)
        if weighted:
            fields["weight"] = (integers(4, rows // 20 if ranking else rows, 97) + 16) / 64
        return fields

    def train(self, library, rounds, weighted=True, rows=600, **params):
        matrix = library.DMatrix(**self.arguments(weighted, rows))
        return library.train({**self.params, **params}, matrix, rounds), matrix


ALPHAS = [0.1, 0.5, 0.85]
REWEIGHTED = {"scale_pos_weight": 2.5}

CASES = {
    "squared": Case("reg:squarederror", "real"),
    "squared_targets": Case("reg:squarederror", "targets"),
    "squared_log": Case("reg:squaredlogerror", "near_one"),
    "squared_log1p": Case("reg:squaredlog1perror", "positive", needs_3_5=True),
    "squared_log1p_targets": Case("reg:squaredlog1perror", "counts", needs_3_5=True),
    "normal": Case("reg:normal", "positive", needs_3_5=True),
    "normal_vectors": Case(
        "reg:normal", "positive", {"multi_strategy": "multi_output_tree"}, needs_3_5=True
    ),
    "pseudo_huber": Case("reg:pseudohubererror", "small"),
    "pseudo_huber_targets": Case("reg:pseudohubererror", "targets", {"huber_slope": 2.5}),
    "absolute": Case("reg:absoluteerror", "real", needs_3_4=True),
    "absolute_targets": Case("reg:absoluteerror", "targets", needs_3_4=True),
    "quantile": Case("reg:quantileerror", "real", {"quantile_alpha": 0.3}, True),
    "quantiles": Case("reg:quantileerror", "real", {"quantile_alpha": ALPHAS}, True),
    "expectile": Case("reg:expectileerror", "real", {"expectile_alpha": 0.3}, True),
    "expectiles": Case("reg:expectileerror", "real", {"expectile_alpha": ALPHAS}, True),
    "expectiles_from_one_score": Case(
        "reg:expectileerror", "real", {"expectile_alpha": ALPHAS, "base_score": 0.25}, True
    ),
    "reg_logistic": Case("reg:logistic", "share"),
    "logistic": Case("binary:logistic", "binary"),
    "logistic_reweighted": Case("binary:logistic", "binary", REWEIGHTED),
    "logistic_labels": Case("binary:logistic", "flags"),
    "logistic_labels_reweighted": Case("binary:logistic", "flags", REWEIGHTED),
    "logit": Case("binary:logitraw", "binary"),
    "logit_reweighted": Case("binary:logitraw", "binary", REWEIGHTED),
    "hinge": Case("binary:hinge", "binary"),
    "hinge_labels": Case("binary:hinge", "flags"),
    "poisson": Case("count:poisson", "count"),
    "poisson_step": Case("count:poisson", "counts", {"max_delta_step": 0.2}),
    "gamma": Case("reg:gamma", "positive"),
    "tweedie": Case("reg:tweedie", "count", {"tweedie_variance_power": 1.3}),
    "cox": Case("survival:cox", "censored"),
    **{
        f"aft_{noise}": Case(
            "survival:aft",
            "bounds",
            {"aft_loss_distribution": noise, "aft_loss_distribution_scale": 1.25},
        )
        for noise in ("normal", "logistic", "extreme")
    },
    "softprob": Case("multi:softprob", "class", {"num_class": 3}),
    "softmax": Case("multi:softmax", "class", {"num_class": 3}),
    "ndcg": Case("rank:ndcg", "class"),
    "map": Case("rank:map", "binary"),
    "pairwise": Case("rank:pairwise", "class"),
}


def outcome(case, library, weighted, **params):
    """What two rounds give, as plain data. The second starts from unequal margins."""
    # Rankers' later rounds depend on how ties among the first tree's few scores are rounded.
    rounds = 1 if "rank:" in case.objective else 2
    if case.objective == "survival:aft":
        params["eval_metric"] = "aft-nloglik"  # unless it is named, XGBoost's ignores the scale
        params["base_score"] = 0.5  # XGBoost estimates none
    matrix, log = library.DMatrix(**case.arguments(weighted)), {}
    watch = {"evals": [(matrix, "train")], "evals_result": log, "verbose_eval": False}
    model = library.train({**case.params, **params}, matrix, rounds, **watch)
    ((name, values),) = log["train"].items()
    keys = ("split_indices", "split_conditions", "sum_hessian")
    return {
        "base_score": intercept_of(model).tolist(),
        **{key: [entry for tree in trees_of(model) for entry in tree[key]] for key in keys},
        "predictions": [float(f"{p:.7g}") for p in model.predict(matrix)[:4].ravel()],
        "metric": name,
        "value": values[-1],
    }


if __name__ == "__main__":
    import xgboost

    assert xgboost.__version__.startswith("3.5.")
    outcomes = {
        name: [outcome(case, xgboost, weighted) for weighted in (False, True)]
        for name, case in CASES.items()
    }
    FIXTURE.write_text(json.dumps(outcomes, separators=(",", ":")) + "\n")
