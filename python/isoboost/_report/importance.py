"""Which features matter, by SHAP and by permutation, and how each one acts."""

from dataclasses import dataclass, replace

import numpy as np

from .._describe.feature_values import Feature
from .._describe.readable_axes import format_ticks
from .._scoring.bootstrap import higher_is_better
from .._scoring.scored import Scored
from .._scoring.words import is_share, metric_title, metric_value, numbers, plain
from .blocks import Cell, Chart, Section, Table
from .charts import BASELINE, DOTS, SECOND, finish, new_axes
from .sample import Sample
from .subject import Subject

_MOST_FEATURES, _MOST_PLOTS, _MOST_CATEGORIES, _SHUFFLES = 15, 6, 14, 3
_VALUES_IN_BATCH = 1 << 24


@dataclass
class Contributions:
    """SHAP values of a sample's first rows, for the features in use, the largest first."""

    features: list[int]
    values: np.ndarray  # by row, output and feature
    sizes: np.ndarray  # the mean absolute value, summed over outputs


def contributions(subject: Subject, sample: Sample) -> Contributions:
    outputs, width = subject.scored.margins.shape[1], subject.booster.num_features() + 1
    rows = min(subject.rows_for(1_000_000, 100, 1500), len(sample.rows))
    rows = min(rows, max(_VALUES_IN_BATCH // (outputs * max(len(sample.values.used), 1)), 20))
    step = max(_VALUES_IN_BATCH // (outputs * width), 1)
    batches = (
        sample.matrix.slice(np.arange(start, min(start + step, rows)), allow_groups=True)
        for start in range(0, rows, step)
    )
    values = np.concatenate(
        [
            subject.booster.predict(b, pred_contribs=True, strict_shape=True)[
                ..., sample.values.used
            ]
            for b in batches
        ]
    )
    if subject.swapped:
        values = -values if outputs == 1 else values[:, ::-1]
    weights = sample.scored.truth.row_weights[:rows]
    sizes = np.average(np.abs(values).sum(axis=1), axis=0, weights=weights)
    order = np.argsort(-sizes, kind="stable")
    return Contributions([sample.values.used[i] for i in order], values[..., order], sizes[order])


def permutation_losses(
    subject: Subject, sample: Sample, features: list[int]
) -> tuple[float, list[float]]:
    """The score of a sample's first rows, and how much worse it is with each feature shuffled."""
    rows = sample.first_rows(subject.rows_for(2_000_000, 300, 5000))
    part, stream = sample.scored.take(np.arange(rows)), np.random.Philox(key=1)

    def score(feature: int | None, order: np.ndarray) -> float:
        scored: Scored = replace(part, margins=sample.values.margins_with(feature, order))
        if subject.swapped:
            scored = replace(part, margins=scored.with_classes_swapped().margins)
        return scored.scores([subject.loss])[subject.loss]

    orders = [np.argsort(stream.random_raw(rows)) for _ in range(_SHUFFLES)]
    usual, sign = score(None, np.arange(rows)), -1 if higher_is_better(subject.loss) else 1
    return usual, [sign * float(np.mean([score(f, o) - usual for o in orders])) for f in features]


def importance_sections(subject: Subject, sample: Sample, shap: Contributions) -> list[Section]:
    title = "What does it rely on?"
    if not shap.sizes.any():
        return [Section(title, "No feature changes the model's predictions for these rows.")]
    features = [sample.feature(index) for index in shap.features[:_MOST_FEATURES]]
    usual, losses = permutation_losses(subject, sample, [feature.index for feature in features])
    worst, metric = max(np.nan_to_num(losses).max(), 0) or 1, subject.loss
    harms = numbers([worst, *losses])[1:]
    if is_share(metric):
        harms = [f"{100 * loss:.1f} points" for loss in losses]
    rows = [
        [
            Cell(feature.name),
            Cell(f"{size / shap.sizes.sum():.1%}", bar=size / shap.sizes[0]),
            Cell(harm, bar=loss / worst if loss > 0 else 0),
        ]
        for feature, size, loss, harm in zip(features, shap.sizes, losses, harms, strict=False)
    ]
    caption = (
        "SHAP shares out each prediction among the features, and this is each one's share of the "
        f"total over {len(shap.values):,} rows. Permutation shuffles one feature among the rows, "
        f"and shows how much worse that makes the score ({metric_title(metric)}, normally "
        f"{metric_value(metric, usual)}). Near 0 or below, the feature does not help, or another "
        "one holds the same information."
    )
    header = ["Feature", "Influence (SHAP)", "Harm if shuffled (permutation)"]
    used, count = len(shap.features), len(subject.feature_names)
    intro = "" if used == count else f"The model uses {used:,} of its {count:,} features."
    if len(features) < len(shap.features):
        intro += f" These are the {len(features)} features with the most influence."
    plots = [
        _dependence(subject, feature, shap.values[..., place])
        for place, feature in enumerate(features[:_MOST_PLOTS])
        if shap.sizes[place] > 0
    ]
    how = (
        "Each dot is a row, placed by its value of the feature and by how far that value pushes "
        f"its prediction (SHAP). A push above 0 is {_direction(subject)}, and one below 0 the "
        "other way. This is what the model has learnt, and need not be cause and effect."
    )
    return [
        Section(title, intro.strip(), [Table("", caption, header, rows, "wide bars")]),
        Section("How does each feature act?", how, list(plots)),
    ]


def _direction(subject: Subject) -> str:
    if subject.kind == "binary":
        return f"towards “{subject.class_names[1]}”"
    return {"multiclass": "towards the class named", "ranking": "up the list"}.get(
        subject.kind, "upwards"
    )


def _dependence(subject: Subject, feature: Feature, effects: np.ndarray) -> Chart:
    """Of several outputs, it shows the one that the feature moves most."""
    output = int(np.abs(effects).sum(axis=0).argmax())
    effect, values = effects[:, output], feature.values[: len(effects)]
    up, caption = "Push on the prediction", ""
    if subject.kind in ("binary", "multiclass"):
        name = subject.class_names[1 if subject.kind == "binary" else output]
        up = f"Push towards “{plain(name, 12)}”" + (" (log odds)" if len(name) < 6 else "")
    elif subject.kind == "ranking":
        up = "Push on the ranking score"
    elif not np.array_equal(subject.predictions, subject.scored.margins):
        up = "Push on the margin (raw score)"
    if effects.shape[1] > 1:
        names = subject.class_names if subject.kind == "multiclass" else subject.target_names
        which = f"“{names[output]}”" if len(names) == effects.shape[1] else f"output {output}"
        caption = f"It acts most on {which}. "

    missing = np.isnan(values)
    if feature.is_category or missing.all():
        codes, counts = np.unique(values[~missing], return_counts=True)
        commonest = codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        groups = [(feature.spell(code), effect[values == code]) for code in commonest]
        groups += [("(missing)", effect[missing])] if missing.any() else []
        groups.sort(key=lambda group: group[1].mean())
        axes = new_axes(up, "")
        for place, (_, own) in enumerate(groups):
            axes.scatter(own, place + np.linspace(-0.25, 0.25, len(own) + 2)[1:-1], **DOTS)
        axes.set_yticks(range(len(groups)), [plain(name, 21) for name, _ in groups])
        axes.tick_params(axis="y", labelsize=8.5)
        axes.axvline(0, **BASELINE)
        axes.locator_params(axis="x", nbins=4)
        if len(codes) > len(commonest):
            caption += f"These are the {len(commonest)} commonest of {len(codes):,} values. "
        return finish(axes, feature.name, caption.strip())

    axes = new_axes(plain(feature.name, 40), up)
    low, high = np.quantile(values[~missing], [0.01, 0.99], method="nearest")
    reach = (high - low) or np.inf  # a few extreme values would squeeze all the others
    shown = (values >= low - reach) & (values <= high + reach)
    axes.scatter(values[shown], effect[shown], **DOTS)
    axes.axhline(0, **BASELINE)
    if feature.is_date:
        span = float(np.ptp(values[shown]))
        format_ticks(axes.xaxis, lambda days: feature.spell(days, span / 3).replace("T", "\n"))
        axes.locator_params(axis="x", nbins=3)
    elif len(distinct := np.unique(values[shown])) <= 3:
        axes.set_xticks(distinct)
    if missing.any():
        axes.axhline(effect[missing].mean(), color=SECOND, linewidth=1.2, label="Mean if missing")
    if hidden := int((~shown & ~missing).sum()):
        caption += f"Extreme values in {hidden:,} of the rows are not drawn."
    return finish(axes, feature.name, caption.strip())
