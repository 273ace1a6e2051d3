"""The page's opening: the scores beside the baseline's, as a sentence and as a table."""

from dataclasses import dataclass, replace

import numpy as np

from .._scoring.bootstrap import Comparison, higher_is_better, share_interval
from .._scoring.scored import Scored, metrics_of, ranks
from .._scoring.tasks import fitting_metrics
from .._scoring.words import (
    describe_baseline,
    is_share,
    metric_meaning,
    metric_title,
    numbers,
    percent,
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
    main = scores[subject.metric]
    sentence = _sentence(subject, main)
    if main.better == "first":
        return Verdict("good", "The model beats the baseline.", sentence)
    graded = (scores[name] for name in ("auc", "logloss", "mlogloss") if name in scores)
    informative = next((score for score in graded if score.better == "first"), None)
    if informative is not None and subject.kind in ("binary", "multiclass", "multilabel"):
        model, baseline, _ = spell(informative)
        return Verdict(
            "mixed",
            "The model's answers do not beat the baseline, but its probabilities do.",
            f"{sentence} The probabilities still tell likely rows from unlikely ones "
            f"({metric_title(informative.metric)} {model} against {baseline}), so use those rather "
            "than the answers.",
        )
    if main.better == "second":
        return Verdict("bad", "The model is worse than the baseline.", sentence)
    chance = " The difference could be chance." if main.first != main.second else ""
    return Verdict("bad", "The model is not clearly better than the baseline.", sentence + chance)


def _sentence(subject: Subject, score: Comparison) -> str:
    truth, (model, baseline, interval) = subject.scored.truth, spell(score)
    unit = ("query", "queries") if subject.kind == "ranking" else ("row", "rows")
    count = truth.units if subject.kind == "ranking" else truth.rows
    rows = " ".join(filter(None, (f"{count:,}", subject.role, unit[count != 1])))
    ours, theirs = {
        "accuracy": ("gives the right answer {} of the time", "is right {} of the time"),
        "error": ("gets {} of the labels wrong", "gets {} wrong"),
        "mae": ("is off by {} on average", "is off by {}"),
        "rmse": ("has a typical error (RMSE) of {}", "has an error of {}"),
        "ndcg@10": ("scores {} out of 1 for the order of the top ten (NDCG@10)", "scores {}"),
    }.get(score.metric, (f"has an error ({metric_title(score.metric)}) of {{}}", "has {}"))
    classes = subject.class_names if subject.kind in ("binary", "multiclass") else None
    rule = describe_baseline(subject.baseline, classes, "“”")
    interval = interval and f", with a 95% interval of {interval}"
    return (
        f"On {rows}, the model {ours.format(model)}{interval}. "
        f"The baseline, {rule}, {theirs.format(baseline)}."
    )


def score_table(subject: Subject, scores: dict[str, Comparison]) -> Table:
    positive = f"“{subject.class_names[1]}”" if subject.kind == "binary" else "positive"
    rows, notes = [], []
    for metric, score in scores.items():
        model, baseline, interval = spell(score)
        beside = [Cell(baseline), _difference(score)]
        # A constant answer has a recall of 0 or 1, so neither of these is worth beating alone.
        if metric in ("precision", "recall") and subject.kind != "ranking":
            beside = [Cell(""), Cell("")]
        rows.append([Cell(metric_title(metric)), Cell(model, interval), *beside])
        direction = "Higher" if higher_is_better(metric) else "Lower"
        notes.append(f"{metric_meaning(metric, positive)} {direction} is better.")
    unit = "rows" if subject.scored.truth.qid is None else "queries"
    caption = (
        "The baseline ignores the features. The ranges are 95% intervals: with many more "
        f"{unit} like these, the value would very likely lie within them."
    )
    if subject.kind == "binary":
        caption += f" The positive class is {positive}."
    return Table("", caption, ["Score", "Model", "Baseline", "The model is"], rows, "wide", notes)


def spell(score: Comparison) -> tuple[str, str, str]:
    """The model's score, the baseline's, and the model's interval if the rows give one."""
    low, high = score.first_interval
    values = [score.first, score.second, low, high]
    texts = list(map(percent, values)) if is_share(score.metric) else numbers(values, high - low)
    return texts[0], texts[1], f"{texts[2]} to {texts[3]}" if low < high else ""


def _difference(score: Comparison) -> Cell:
    if score.better is None:
        return Cell("no different" if score.difference == 0 else "not clearly different")
    scale, unit = (100, " points") if is_share(score.metric) else (1, "")
    least, most = sorted(scale * abs(end) for end in (score.low, score.high))
    upper, lower = numbers([most, least], most - least, 2)
    word, tone = ("better", "good") if score.better == "first" else ("worse", "bad")
    return Cell(word, f"by {lower} to {upper}{unit}", tone=tone)
