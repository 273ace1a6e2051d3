"""Results that must not move: with these, a machine without a GPU notices new arithmetic."""

import re

import numpy as np
import pytest

import isoboost
import locations
from pinned import RUNS, digests_of, recorded_digests

FORMAT_1 = locations.FIXTURES / "format_1.json"


@pytest.mark.parametrize("name", RUNS)
def test_results_have_their_pinned_digests(device, name):
    assert digests_of(name, device) == recorded_digests()[name]


def test_every_objective_is_pinned():
    with pytest.raises(ValueError, match="reg:squarederror") as refusal:
        isoboost.Booster({"objective": "none"})
    known = set(re.findall(r"\w+:\w+", str(refusal.value)))

    assert known == {run()[1]["objective"] for run in RUNS.values()}


def test_a_file_of_format_1_still_loads_and_predicts(device):
    """Never regenerate this file: it stands for those that users have saved."""
    model = isoboost.Booster({"device": device}, model_file=FORMAT_1)
    rows = [[-1.5, 0], [-1.5, 1], [0.25, 2], [1.5, 3], [np.nan, 4], [1.5, np.nan]]
    by_xgboost = [0.2761688, 0.4577904, 0.4700675, 0.7243555, 0.5550247, 0.7243555]
    copies = 1000  # a few rows would stay on the host

    predictions = model.inplace_predict(np.tile(rows, (copies, 1)))

    assert (model.feature_names, model.feature_types) == (["size", "tree"], ["float", "c"])
    assert model.attributes() == {"note": "kept"}
    np.testing.assert_allclose(predictions, by_xgboost * copies, atol=1e-6)
