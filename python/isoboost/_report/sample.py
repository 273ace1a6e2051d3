"""The rows whose features a report looks into."""

from dataclasses import replace

import numpy as np

from .._describe.feature_values import Feature, FeatureValues
from .subject import Subject

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 20_000, 500, 5_000_000


class Sample:
    """Its rows are in random order, in whole queries, so any first part is a sample too."""

    def __init__(self, subject: Subject) -> None:
        whole = subject.matrix
        in_row = max(whole.num_nonmissing() // whole.num_row(), 1)
        self.rows = subject.shuffled_rows(
            min(max(_MOST_VALUES // in_row, _FEWEST_ROWS), _MOST_ROWS)
        )
        self.scored = subject.scored.take(self.rows)
        self.matrix = whole.slice(self.rows, allow_groups=True)
        self.values = FeatureValues(
            subject.booster, self.matrix, subject.feature_names, subject.dates
        )

    def first_rows(self, most: int) -> int:
        """Where to cut the sample so that it has about `most` rows and parts no query."""
        units = self.scored.truth.unit_of_row
        return int(np.flatnonzero(units == units[:most][-1])[-1]) + 1

    def feature(self, index: int) -> Feature:
        """An infinity counts as the most extreme finite value, so that it can be drawn."""
        feature = self.values.feature(index)
        finite = feature.values[np.isfinite(feature.values)]
        ends = (finite.min(), finite.max()) if len(finite) else (0, 0)
        return replace(feature, values=np.clip(feature.values, *ends))
