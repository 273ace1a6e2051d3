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
from .verdict import compare, spell

_MOST_FEATURES, _MOST_SLICES, _MOST_OF_FEATURE, _RANGES = 20, 8, 2, 5
_FEWEST_ROWS, _FEWEST_QUERIES, _LEAST_SHARE = 30, 10, 0.02


def slice_sections(subject: Subject, sample: Sample, important: list[int]) -> list[Section]:
    metric, ranking = subject.metric, subject.kind == "ranking"
    if metric == "cox-nloglik":  # it grows with the number of rows, so slices cannot be compared
        return []
    if ranking:
        unit, whole = "queries", "All queries with a relevant row"
        sizes, relevant = (c[subject.scored.truth.unit_of_row] for c in query_sizes(subject))
        kept = np.flatnonzero(relevant)
        features = [
            Feature(-1, f"The number of {name}", counts[kept].astype(float), False, None, False)
            for name, counts in (("rows", sizes), ("relevant rows", relevant))
        ]
    else:
        unit, kept = "rows", sample.rows
        whole = "All rows" if len(kept) == subject.scored.truth.rows else "A sample of all rows"
        features = [sample.feature(index) for index in important[:_MOST_FEATURES]]
    if not len(kept):
        return []
    scored, baseline = subject.scored.take(kept), subject.baseline.take(kept)

    def size_of(rows: np.ndarray) -> int:
        return len(np.unique(scored.truth.unit_of_row[rows])) if ranking else len(rows)

    def score_of(rows: np.ndarray) -> float:
        return scored.take(rows).scores([metric])[metric]

    everything = np.arange(len(kept))
    total, overall = size_of(everything), score_of(everything)
    fewest = max(_FEWEST_QUERIES if ranking else _FEWEST_ROWS, int(_LEAST_SHARE * total))
    sign, candidates = -1 if higher_is_better(metric) else 1, []
    for feature in features:
        own = [
            (sign * (score_of(rows) - overall), f"{feature.name} {rule}", rows)
            for rule, rows in _slices(feature, fewest)
            if fewest <= size_of(rows) < total
        ]
        candidates += sorted((c for c in own if c[0] > 0), key=lambda c: -c[0])[:_MOST_OF_FEATURE]
    title = f"On which {unit} is it weakest?"
    if not candidates:
        return [Section(title, f"No group of {fewest:,} or more {unit} does worse than the rest.")]

    table = []
    for _, name, rows in sorted(candidates, key=lambda c: -c[0])[:_MOST_SLICES]:
        ours, theirs, interval = spell(
            compare(scored.take(rows), baseline.take(rows), [metric])[metric]
        )
        table.append([Cell(name), Cell(f"{size_of(rows):,}"), Cell(ours, interval), Cell(theirs)])
    totals = (metric_value(metric, v) for v in (overall, baseline.scores([metric])[metric]))
    table.append([Cell(whole), Cell(f"{total:,}"), *map(Cell, totals)])
    intro = (
        f"These groups of {unit}, or slices, have the worst score ({metric_title(metric)}). Worry "
        "most where the model is near the baseline, since there it adds little."
    )
    caption = (
        f"A slice has at least {fewest:,} {unit}, and slices may overlap. They were picked as the "
        "worst of many, so they may score a little better on new data."
    )
    header = ["Slice", unit.capitalize(), "Model", "Baseline"]
    return [Section(title, intro, [Table("", caption, header, table, "wide")])]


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
        first, last = (feature.spell(end, (high - low) / 10) for end in (low, high))
        rule = f"is {first}" if low == high else f"is from {first} to {last}"
        yield (f"is “{first}”" if feature.categories else rule), present[groups == group]
