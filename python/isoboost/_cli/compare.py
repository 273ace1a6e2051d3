"""`isoboost compare`."""

import math
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from .. import metrics
from .._base.errors import XGBoostError
from .._core.facts import metric_facts
from .._scoring.bootstrap import Comparison
from .._scoring.scored import METRIC_OPTIONS
from .._scoring.tasks import fitting_metrics, kind_of, levels_of
from .arguments import UsageError
from .evaluate import count_rows, metrics_for_scores, read_scores
from .labelled import read_labelled
from .output import print_fields, to_json
from .targets import Labels


def compare(arguments: Namespace) -> None:
    names = arguments.models or arguments.score
    if len(names) != 2 or (arguments.models and arguments.score):
        raise UsageError(
            "compare takes two models and a data file, or a data file with --score given twice."
        )
    if arguments.resamples < 20:
        raise UsageError("--resamples must be at least 20.")
    seed = int(arguments.params.get("seed", arguments.params.get("random_state", 0)))
    resampling = {
        "confidence": arguments.confidence,
        "resamples": arguments.resamples,
        "seed": seed,
    }
    if not arguments.confidence:
        raise UsageError("--confidence must be above 0.")
    labels, found = (_of_models if arguments.models else _of_scores)(arguments, resampling)
    sides = dict(zip(("first", "second"), names, strict=True))
    if arguments.json:
        scores = {c.metric: comparison_json(c) for c in found}
        print(
            to_json(
                {
                    **count_rows(labels),
                    **sides,
                    "confidence": arguments.confidence,
                    "scores": scores,
                }
            )
        )
        return
    lines = [(c.metric, _line(c, sides, arguments.confidence)) for c in found]
    print_fields([*count_rows(labels).items(), *sides.items(), *lines])


def comparison_json(found: Comparison) -> dict[str, Any]:
    fields = {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(found).items()}
    return {**fields, "better": found.better}


def _line(found: Comparison, sides: dict[str, str], confidence: float) -> str:
    interval = f"{100 * confidence:g}% interval {found.low:+.3g} to {found.high:+.3g}"
    return (
        f"{found.first:.6g} against {found.second:.6g}, a difference of {found.difference:+.3g} "
        f"({'no interval' if math.isnan(found.low) else interval}): "
        + (f"{sides[found.better]} is better" if found.better else "neither is clearly better")
    )


def _of_models(arguments: Namespace, resampling: dict[str, Any]) -> tuple[Labels, list[Comparison]]:
    if arguments.data == "-":
        raise UsageError("Each model reads the data in its own way, so that must be a file, not -.")
    one, other = (read_labelled(path, arguments) for path in arguments.models)
    first, classes = one.scored(arguments.positive)
    second, theirs = other.scored(None)
    if classes is not None and len(classes) == 2 and theirs == classes[::-1]:
        second, theirs = second.with_classes_swapped(), classes
    for what, option, ours, others in (
        ("targets", "--target", one.targets, other.targets),
        ("rows with a label", "", one.labels.rows, other.labels.rows),
        ("kinds of prediction", "", kind_of(first), kind_of(second)),
        ("classes", "", classes, theirs),
        ("outputs", "", first.margins.shape, second.margins.shape),
        ("quantiles or expectiles", "", levels_of(first.params), levels_of(second.params)),
        ("queries", "--qid", first.truth.qid, second.truth.qid),
        ("weights", "--weight", first.truth.weights, second.truth.weights),
    ):
        if not np.array_equal(np.array(ours, object), np.array(others, object)):
            advice = f" Name the column for both with {option}." if option else ""
            raise XGBoostError(
                f"The models differ in their {what}, so their scores cannot be compared.{advice}"
            )
    # A metric must mean the same for both, whatever each was trained with.
    second.params.update({name: first.params.get(name) for name in METRIC_OPTIONS})
    suited = [name for name in fitting_metrics(first) if name in fitting_metrics(second)]
    if not (wanted := arguments.params.get("eval_metric") or suited):
        raise UsageError("The models' objectives share no metric, so name one with --metric.")
    return one.labels, first.compare(second, wanted, **resampling)


def _of_scores(arguments: Namespace, resampling: dict[str, Any]) -> tuple[Labels, list[Comparison]]:
    labels, scores = read_scores(arguments, arguments.score, 1)
    if labels.values.shape[1] > 1:
        raise UsageError("Two columns of scores are compared on one --label.")
    params = dict(arguments.params)
    wanted = params.pop("eval_metric", None) or metrics_for_scores(labels, scores[:, :1], params)
    label, qid, weight = labels.select(labels.rows)
    (first, second), found = scores.T, []
    for name in wanted:
        facts = metric_facts(name)
        # Only the metrics that a model computes take a loss's parameters, such as quantile_alpha.
        options = {
            METRIC_OPTIONS.get(key, key): value
            for key, value in params.items()
            if key in METRIC_OPTIONS or (facts and facts.needs_model and key not in resampling)
        }
        found.append(
            metrics.compare(
                name, label, first, second, weight=weight, qid=qid, **resampling, **options
            )
        )
    return labels, found
