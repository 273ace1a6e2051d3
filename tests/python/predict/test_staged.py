"""Predictions that build on earlier ones have the bits of those made afresh."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isoboost
from samples import sample

DATA = sample("multiclass", rows=300, categories=(5,))
LATER = sample("multiclass", rows=5000, categories=(5,))  # enough to be sent to a GPU


def afresh(model, matrix, **options):
    return isoboost.Booster(model_file=model.save_raw()).predict(matrix, **options)


@pytest.mark.parametrize("extra", [{}, {"rate_drop": 0.5}, {"multi_strategy": "multi_output_tree"}])
def test_predicting_after_each_round(device, extra):
    model = isoboost.Booster({**DATA.params, **extra, "max_depth": 2, "device": device})
    train, matrix, few = DATA.matrix(), LATER.matrix(), DATA.rows(slice(9)).matrix()

    for done in range(14):
        model.update(train, done)

        assert_array_equal(model.predict(matrix), afresh(model, matrix))
        assert_array_equal(model.inplace_predict(LATER.x), afresh(model, matrix))
        if done % 5 == 4:
            for kind in ({"pred_leaf": True}, {"pred_contribs": True}):
                assert_allclose(model.predict(few, **kind), afresh(model, few, **kind), atol=1e-6)


def test_ranges_in_any_order(device):
    model, matrix = DATA.train(8, device=device), LATER.matrix()

    for rounds in [(0, 1), (0, 2), (0, 5), (0, 5), (0, 3), (2, 6), (0, 4), (0, 0)]:
        options = {"iteration_range": rounds, "output_margin": rounds[1] % 2 == 0}
        assert_array_equal(model.predict(matrix, **options), afresh(model, matrix, **options))


@pytest.mark.parametrize("change", ["base_margin", "base_score", "model"])
def test_no_stage_outlives_a_change(device, change):
    model, matrix = DATA.train(4, device=device), LATER.matrix()
    for end in (1, 2, 3):
        model.predict(matrix, iteration_range=(0, end))

    if change == "base_margin":
        matrix.set_base_margin(np.arange(15_000).reshape(-1, 3) % 2)
    elif change == "base_score":
        model.set_param("base_score", [1, 2, 3])
    else:
        model.load_model(DATA.train(4, eta=1).save_raw())

    assert_array_equal(model.predict(matrix), afresh(model, matrix))
