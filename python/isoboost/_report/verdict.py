"""The page's opening: the scores beside the baseline's, as a sentence and as a table."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._scoring.bootstrap import Comparison, Interval, higher_is_better, share_interval
from .._scoring.scored import Scored, metrics_of, ranks
from .._scoring.tasks import fitting_metrics
from .._scoring.words import (
    describe_baseline,
    is_share,
    metric_meaning,
    metric_title,
    metric_value,
    number,
)
from .blocks import Cell, Table
from .subject import Subject

# Large data has narrow intervals, whose ends need fewer resamples.
_RESAMPLED_MARGINS, _FEWEST_RESAMPLES, _MOST_RESAMPLES = 5_000_000, 200, 1000


@dataclass
class Verdict:
    tone: str  # "good", "mixed" or "bad"
    headline: str
    sentence: str


def compare_with_baseline(subject: Subject) -> dict[str, Comparison]:
    """By the metrics that suit the task, and any others that the model is set to show."""
    scored, names = subject.scored, fitting_metrics(subject.scored)
    for name in metrics_of(subject.booster):
        repeats_accuracy = name in ("error", "merror") and "accuracy" in names
        if not repeats_accuracy and (scored.truth.qid is not None or not ranks(name)):
            names.append(name)
    resamples = np.clip(
        _RESAMPLED_MARGINS // scored.margins.size, _FEWEST_RESAMPLES, _MOST_RESAMPLES
    )
    return compare(scored, subject.baseline, names, int(resamples))


def compare(
    scored: Scored, baseline: Scored, names: list[str], resamples: int = _FEWEST_RESAMPLES
) -> dict[str, Comparison]:
    found = {c.metric: c for c in scored.compare(baseline, names, resamples=resamples)}
    if "accuracy" in found and scored.truth.qid is None:
        interval = share_interval(
            found["accuracy"].first, effective_count(scored.truth.row_weights)
        )
        found["accuracy"] = replace(found["accuracy"], first_interval=interval)
    return found


def effective_count(weights: np.ndarray) -> float:
    """How many rows of equal weight would give as precise a mean (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def judge(subject: Subject, scores: dict[str, Comparison]) -> Verdict:
    main, truth = scores[subject.metric], subject.scored.truth
    step = _step(main)
    model, baseline = (metric_value(main.metric, v, step) for v in (main.first, main.second))
    unit = ("query", "queries") if subject.kind == "ranking" else ("row", "rows")
    count = truth.units if subject.kind == "ranking" else truth.rows
    rows = f"{count:,} {subject.role + ' ' if subject.role else ''}{unit[count != 1]}"
    claim = {
        "accuracy": f"gives the right answer {model} of the time",
        "error": f"gets {model} of the labels wrong",
        "mae": f"is off by {model} on average",
        "rmse": f"has a typical error (RMSE) of {model}",
        "ndcg@10": f"scores {model} out of 1 for the order of the first ten rows (NDCG@10)",
    }.get(main.metric, f"has a score ({metric_title(main.metric)}) of {model}")
    interval = spell_interval(main.metric, main.first_interval, step)
    sentence = (
        f"On {rows}, the model {claim}{f', with a 95% interval of {interval}' if interval else ''}. "
        f"The baseline, {describe_baseline(subject.baseline, subject.classes and subject.class_names, '“”')}, "
        f"{'is right' if main.metric == 'accuracy' else 'gets'} {baseline}"
        f"{' of the time' if main.metric == 'accuracy' else ''}."
    )
    if main.better == "first":
        return Verdict("good", "The model beats the baseline.", sentence)
    graded = (scores[name] for name in ("auc", "logloss", "mlogloss") if name in scores)
    informative = next((score for score in graded if score.better == "first"), None)
    if informative is not None and subject.kind in ("binary", "multiclass", "multilabel"):
        title, step = metric_title(informative.metric), _step(informative)
        return Verdict(
            "mixed",
            "The model's answers do not beat the baseline, but its probabilities do.",
            f"{sentence} Its probabilities still tell likely rows from unlikely ones ({title} "
            f"{number(informative.first, step=step)} against {number(informative.second, step=step)}), "
            "so use those rather than its answers.",
        )
    if main.better == "second":
        return Verdict("bad", "The model is worse than the baseline.", sentence)
    chance = " The difference could be chance." if main.first != main.second else ""
    return Verdict("bad", "The model is not clearly better than the baseline.", sentence + chance)


def score_table(subject: Subject, scores: dict[str, Comparison]) -> Table:
    rows = []
    for metric, score in scores.items():
        step, direction = _step(score), "Higher" if higher_is_better(metric) else "Lower"
        word, tone = {"first": ("Better", "good"), "second": ("Worse", "bad")}.get(
            score.better or "", ("Unclear", "")
        )
        ends = (score.low, score.high)
        gap = spell_interval(
            "", (100 * ends[0], 100 * ends[1]) if is_share(metric) else ends, 0, "+"
        )
        rows.append(
            [
                Cell(metric_title(metric), f"{metric_meaning(metric)} {direction} is better."),
                Cell(
                    metric_value(metric, score.first, step),
                    spell_interval(metric, score.first_interval, step),
                ),
                Cell(metric_value(metric, score.second, step)),
                Cell(word, gap + (" points" if gap and is_share(metric) else ""), tone=tone),
            ]
        )
    unit = "rows" if subject.scored.truth.qid is None else "queries"
    caption = (
        "The baseline ignores the features. The small figures are 95% intervals: the range in which "
        f"the value would probably lie with many more {unit} like these."
    )
    if subject.kind == "binary":
        caption += f" The positive class is “{subject.class_names[1]}”."
    return Table("", caption, ["Score", "Model", "Baseline", "Difference"], rows, "wide")


def spell_interval(metric: str, ends: Interval, step: float = 0, sign: str = "") -> str:
    """Empty if the rows cannot give one."""
    if math.isnan(ends[0]) or ends[0] == ends[1]:
        return ""
    low, high = (
        number(v, 2, ends[1] - ends[0], sign) if sign else metric_value(metric, v, step)
        for v in ends
    )
    return f"{low} to {high}"


def _step(score: Comparison) -> float:
    return score.first_interval[1] - score.first_interval[0]
