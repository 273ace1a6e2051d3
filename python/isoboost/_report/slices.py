"""The groups of rows or queries on which a model scores worst."""

from collections.abc import Iterator

import numpy as np

from .._describe.feature_values import Feature
from .._scoring.bootstrap import higher_is_better
from .._scoring.words import metric_title, metric_value
from .blocks import Cell, Section, Table
from .charts import equal_groups
from .queries import query_sizes
from .sample import Sample
from .subject import Subject
from .verdict import compare, spell_interval

_MOST_FEATURES, _MOST_SLICES, _MOST_OF_FEATURE, _RANGES = 20, 8, 2, 5
_FEWEST_ROWS, _FEWEST_QUERIES, _LEAST_SHARE = 30, 10, 0.02


def slice_sections(subject: Subject, sample: Sample, important: list[int]) -> list[Section]:
    metric, ranking = subject.metric, subject.kind == "ranking"
    if metric == "cox-nloglik":  # it grows with the number of rows, so slices cannot be compared
        return []
    if ranking:
        scored, baseline, unit = subject.scored, subject.baseline, "queries"
        sizes, relevant = query_sizes(subject)
        features = [
            Feature(
                -1, name, counts[scored.truth.unit_of_row].astype(np.float64), False, None, False
            )
            for name, counts in (
                ("Rows in the query", sizes),
                ("Relevant rows in the query", relevant),
            )
        ]
    else:
        scored, baseline, unit = sample.scored, subject.baseline.take(sample.rows), "rows"
        features = [sample.feature(index) for index in important[:_MOST_FEATURES]]

    def size_of(rows: np.ndarray) -> int:
        return len(np.unique(scored.truth.unit_of_row[rows])) if ranking else len(rows)

    total = size_of(np.arange(scored.truth.rows))
    fewest = max(_FEWEST_QUERIES if ranking else _FEWEST_ROWS, int(_LEAST_SHARE * total))
    overall, sign = scored.scores([metric])[metric], -1 if higher_is_better(metric) else 1
    candidates = []
    for feature in features:
        own = [
            (
                sign * (scored.take(rows).scores([metric])[metric] - overall),
                feature.name,
                rule,
                rows,
            )
            for rule, rows in _slices(feature, fewest)
            if fewest <= size_of(rows) < total
        ]
        candidates += sorted((c for c in own if c[0] > 0), key=lambda c: -c[0])[:_MOST_OF_FEATURE]

    table = []
    for _, name, rule, rows in sorted(candidates, key=lambda c: -c[0])[:_MOST_SLICES]:
        score = compare(scored.take(rows), baseline.take(rows), [metric])[metric]
        table.append(
            [
                Cell(f"{name} {rule}"),
                Cell(f"{size_of(rows):,}"),
                Cell(
                    metric_value(metric, score.first), spell_interval(metric, score.first_interval)
                ),
                Cell(metric_value(metric, score.second)),
            ]
        )
    title = f"On which {unit} is it weakest?"
    if not table:
        return [
            Section(title, f"No group of at least {fewest:,} {unit} scores worse than the whole.")
        ]
    everything = [
        Cell(
            f"All {unit}" if scored.truth.rows == subject.scored.truth.rows else "The whole sample"
        ),
        Cell(f"{total:,}"),
        Cell(metric_value(metric, overall)),
        Cell(metric_value(metric, baseline.scores([metric])[metric])),
    ]
    intro = (
        f"These slices have the worst score ({metric_title(metric)}). Where the baseline is poor too, "
        f"the {unit} are hard for any model, or their values are large."
    )
    caption = (
        f"A slice has at least {fewest:,} {unit}, and slices may overlap. They were picked as the "
        "worst of many, so they may score a little better on new data."
    )
    header = ["Slice", unit.capitalize(), "Model", "Baseline"]
    return [Section(title, intro, [Table("", caption, header, [*table, everything], "wide")])]


def _slices(feature: Feature, fewest: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each rule, with the rows that meet it."""
    missing = np.isnan(feature.values)
    yield "is missing", np.flatnonzero(missing)
    present = np.flatnonzero(~missing)
    if not len(present):
        return
    values = feature.values[present]
    groups = equal_groups(values, len(values) if feature.is_category else _RANGES)
    for group in np.flatnonzero(np.bincount(groups) >= fewest):
        low, high = values[groups == group].min(), values[groups == group].max()
        first, last = feature.spell(low, high - low), feature.spell(high, high - low)
        rule = f"is {first}" if low == high else f"is from {first} to {last}"
        yield (f"is “{first}”" if feature.categories else rule), present[groups == group]
