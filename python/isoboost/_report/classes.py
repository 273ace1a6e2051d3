"""A classifier's mistakes, and the worth of its probabilities."""

from dataclasses import dataclass

import numpy as np

from .. import metrics
from .._scoring.bootstrap import share_interval
from .._scoring.words import number, percent, plain, short_number
from .blocks import Cell, Chart, Section, Table
from .charts import BASELINE, MODEL, equal_groups, finish, group_means, new_axes
from .subject import Subject
from .verdict import effective_count

_MOST_CLASSES, _MOST_MISTAKES, _CURVE_POINTS = 30, 10, 400
_TOP_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
_ANSWERS, _PROBABILITIES = "Where is it wrong?", "Can its probabilities be trusted?"


@dataclass
class Sweep:
    """Running weights as the threshold falls through each distinct score, starting from 0."""

    thresholds: np.ndarray
    flagged: np.ndarray
    positives: np.ndarray

    @staticmethod
    def of(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> "Sweep":
        kept = weights > 0
        falling, group = np.unique(-score[kept], return_inverse=True)
        flagged, positives = (
            np.append(0, np.bincount(group, values[kept]).cumsum())
            for values in (weights, weights * label)
        )
        return Sweep(np.append(np.inf, -falling), flagged, positives)


def binary_sections(subject: Subject) -> list[Section]:
    truth, name = subject.scored.truth, subject.class_names[1]
    label, probability, weights = truth.label[:, 0], subject.predictions[:, 0], truth.row_weights
    rule = f"The model answers “{name}” when it gives that a probability above 50%."
    graded = subject.scored.facts.predicts != "class"
    answers = Section(_ANSWERS, rule if graded else "", [_confusion(subject, probability > 0.5)])
    if not graded or not 0 < weights @ label < weights.sum():
        return [answers]
    # Margins order the rows whose probabilities round to 0 or 1.
    sweep = Sweep.of(label, subject.scored.margins[:, 0], weights)
    answers.blocks.append(_thresholds(sweep, name))
    calibration = _calibration(
        label, probability, weights, f"Predicted probability of “{plain(name, 20)}”", "Actual share"
    )
    intro = f"To flag a row is to take it for “{name}”, since its probability is above a threshold."
    charts = [calibration, *_curves(sweep, name), _lift(sweep, name)]
    return [answers, Section(_PROBABILITIES, intro, list(charts))]


def multiclass_sections(subject: Subject) -> list[Section]:
    truth, names = subject.scored.truth, subject.class_names
    label, weights = truth.label[:, 0].astype(np.intp), truth.row_weights
    answer = subject.predictions.argmax(axis=1)
    right, confidence = answer == label, subject.predictions.max(axis=1)
    answers = Section(_ANSWERS, "The model answers with the class that it finds likeliest.")
    answers.blocks += [_confusion(subject, answer), _by_class(subject, answer)]
    if not right.all():
        pairs, which = np.unique(label[~right] * len(names) + answer[~right], return_inverse=True)
        totals = np.bincount(which, weights[~right])
        rows = [
            [*(Cell(names[c]) for c in divmod(int(pairs[i]), len(names))), Cell(_amount(totals[i]))]
            for i in np.argsort(-totals, kind="stable")[:_MOST_MISTAKES]
        ]
        header = ["Actual", "Mistaken for", _amount_title(subject)]
        answers.blocks.append(Table("The commonest mistakes", "", header, rows))
    calibration = _calibration(
        right, confidence, weights, "Probability that it gives its answer", "Share of right answers"
    )
    pooled = _pooled_curves(np.arange(len(names)) == label[:, None], subject)
    return [answers, Section(_PROBABILITIES, "", [calibration, *pooled])]


def multilabel_sections(subject: Subject) -> list[Section]:
    truth, rows = subject.scored.truth, []
    weights, probabilities = truth.row_weights, subject.predictions
    for name, label, score in zip(
        subject.target_names, truth.label.T, probabilities.T, strict=True
    ):
        found = metrics.evaluate(["precision", "recall", "auc"], label, score, weight=weights)
        shares = (np.average(label, weights=weights), found["precision"], found["recall"])
        rows.append([Cell(name), *(Cell(percent(s)) for s in shares), Cell(number(found["auc"]))])
    table = Table("Each label", "", ["Label", "Share of rows", "Precision", "Recall", "AUC"], rows)
    sections = [Section(_ANSWERS, "A label is given when its probability is above 50%.", [table])]
    if subject.scored.facts.predicts != "class":
        each = truth.label.ravel(), probabilities.ravel(), np.repeat(weights, len(rows))
        calibration = _calibration(*each, "Predicted probability of a label", "Actual share")
        pooled = _pooled_curves(truth.label, subject)
        sections.append(Section(_PROBABILITIES, "", [calibration, *pooled]))
    return sections


def _amount(weight: float) -> str:
    return f"{weight:,.0f}" if weight % 1 == 0 else short_number(weight, 3)


def _amount_title(subject: Subject) -> str:
    return "Rows" if subject.scored.truth.weights is None else "Weight"


def _confusion(subject: Subject, answer: np.ndarray) -> Table:
    truth, names = subject.scored.truth, subject.class_names
    label, weights = truth.label[:, 0].astype(np.intp), truth.row_weights
    totals = np.bincount(label, weights, len(names))
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    few, rows = len(shown) <= 5, []
    for actual in shown:
        own = label == actual
        amounts = np.bincount(answer[own].astype(np.intp), weights[own], len(names))
        cells = [Cell(f"Actually {plain(names[actual], 24)}" if few else plain(names[actual], 24))]
        for answered in shown:
            amount, share = amounts[answered], amounts[answered] / (totals[actual] or 1)
            cell = Cell(_amount(amount) if amount or few else "", percent(share) if few else "")
            cell.shade, cell.tone = share**0.5, "good" if answered == actual else "bad"
            cells.append(cell)
        rows.append(cells)
    caption = (
        f"Each line is an actual class, and splits its {_amount_title(subject).lower()} by the "
        "model's answer, which heads the column. Green is right and red is wrong."
    )
    if len(shown) < len(names):
        caption += f" These are the {len(shown)} commonest of {len(names):,} classes."
    header = [f"Answered {plain(names[c], 24)}" if few else plain(names[c], 24) for c in shown]
    style = "matrix" if few else "matrix dense wide"
    if not few and max(map(len, header)) > 3:
        style += " upright"
    return Table("Confusion matrix", caption, ["", *header], rows, style)


def _by_class(subject: Subject, answer: np.ndarray) -> Table:
    truth, names = subject.scored.truth, subject.class_names
    label, weights = truth.label[:, 0].astype(np.intp), truth.row_weights
    actual, answered, right = (
        np.bincount(classes, amounts, len(names))
        for classes, amounts in (
            (label, weights),
            (answer, weights),
            (label, weights * (answer == label)),
        )
    )
    present = np.flatnonzero(actual)
    worst = present[np.argsort(right[present] / actual[present], kind="stable")][:_MOST_MISTAKES]
    rows = [
        [
            Cell(names[c]),
            Cell(_amount(actual[c])),
            Cell(percent(right[c] / actual[c])),
            Cell(percent(right[c] / answered[c]) if answered[c] else "never answered"),
        ]
        for c in worst
    ]
    caption = (
        "Recall is the share of the class that the model finds. Precision is how often the model "
        "is right when it gives this answer."
    )
    header = ["Class", _amount_title(subject), "Recall", "Precision"]
    return Table("The hardest classes", caption, header, rows)


def _thresholds(sweep: Sweep, name: str) -> Table:
    total, positives, rows = sweep.flagged[-1], sweep.positives[-1], []
    for place in np.unique(np.searchsorted(sweep.flagged, total * np.array(_TOP_SHARES))):
        flagged, found = sweep.flagged[place], sweep.positives[place]
        probability = (1 + np.tanh(float(sweep.thresholds[place]) / 2)) / 2
        shares = (flagged / total, probability, found / flagged, found / positives)
        rows.append([Cell(percent(share)) for share in shares])
    caption = (
        f"If you can act on only some rows, take those likeliest to be “{name}”. Precision is the "
        f"share of them that are, against {percent(positives / total)} of all rows. Recall is the "
        "share of all such rows that you then find."
    )
    return Table(
        "Other thresholds", caption, ["Top rows", "Least probability", "Precision", "Recall"], rows
    )


def _calibration(
    label: np.ndarray, probability: np.ndarray, weights: np.ndarray, across: str, up: str
) -> Chart:
    kept = weights > 0
    label, probability, weights = label[kept], probability[kept], weights[kept]
    groups = equal_groups(probability, int(np.clip(len(label) // 20, 2, 10)))
    predicted, actual = (group_means(groups, values, weights) for values in (probability, label))
    counts = [effective_count(weights[groups == group]) for group in np.unique(groups)]
    low, high = np.array(list(map(share_interval, actual, counts))).T
    axes = new_axes(across, up, "xy")
    ends = [min(predicted.min(), low.min()), max(predicted.max(), high.max())]
    axes.plot(ends, ends, label="Perfect", **BASELINE)
    axes.vlines(predicted, low, high, color=MODEL, linewidth=1)
    axes.plot(predicted, actual, "o-", color=MODEL, markersize=4, label="Model")
    caption = (
        "Each dot is a group of similar predictions, with its 95% interval. On the dashed line, a "
        "probability of 30% comes true 30% of the time. Below it, the probabilities are too high."
    )
    return finish(axes, "Calibration", caption)


def _pooled_curves(labels: np.ndarray, subject: Subject) -> list[Chart]:
    rows = subject.shuffled_rows(2_000_000 // labels.shape[1] + 1)
    weights = np.repeat(subject.scored.truth.row_weights[rows], labels.shape[1])
    sweep = Sweep.of(labels[rows].ravel(), subject.predictions[rows].ravel(), weights)
    if not 0 < sweep.positives[-1] < sweep.flagged[-1]:
        return []
    charts = _curves(sweep, None)
    for chart in charts:
        chart.caption += " Each pair of a row and a class counts as one yes-or-no case."
    return charts


def _curves(sweep: Sweep, name: str | None) -> list[Chart]:
    total, all_positives = sweep.flagged[-1], sweep.positives[-1]
    steps = np.linspace(0, 1, _CURVE_POINTS)
    places = np.union1d(
        np.searchsorted(sweep.flagged, steps * total),
        np.searchsorted(sweep.positives, steps * all_positives),
    )[1:]
    flagged, positives = sweep.flagged[places], sweep.positives[places]
    recall, precision, rate = positives / all_positives, positives / flagged, all_positives / total
    cases, those = ("cases", "true cases") if name is None else ("rows", f"“{name}” rows")

    roc = new_axes(f"Other {cases} wrongly flagged", "Found (recall)", "xy")
    alarms = (flagged - positives) / (total - all_positives)
    roc.plot(np.append(0, alarms), np.append(0, recall), color=MODEL, label="Model")
    roc.plot([0, 1], [0, 1], label="Guessing", **BASELINE)

    trade = new_axes("Found (recall)", "Flagged rightly (precision)", "xy")
    trade.plot(np.append(0, recall), np.append(precision[0], precision), color=MODEL, label="Model")
    trade.axhline(rate, label="Guessing", **BASELINE)
    trade.set_ylim(0, 1.03)

    return [
        finish(
            roc,
            "ROC curve",
            f"A lower threshold finds more of the {those}, but raises more false alarms. The "
            "nearer the curve comes to the top left corner, the better.",
        ),
        finish(
            trade,
            "Precision and recall",
            f"The more of the {those} you want to find, the fewer of the flagged {cases} are "
            "right. The higher the curve, the better.",
        ),
    ]


def _lift(sweep: Sweep, name: str) -> Chart:
    shares = np.linspace(0.01, 1, 100)
    found = np.interp(shares * sweep.flagged[-1], sweep.flagged, sweep.positives)
    gains = found / (shares * sweep.positives[-1])
    axes = new_axes("Top rows, by probability", "Times as many as by guessing", "x")
    axes.plot(shares, gains, color=MODEL, label="Model")
    axes.axhline(1, label="Guessing", **BASELINE)
    axes.set_ylim(bottom=0)
    caption = f"The top 10% of rows hold {gains[9]:.1f} times as many “{name}” as a random 10%."
    return finish(axes, "Lift", caption)
