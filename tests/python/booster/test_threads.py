"""Matrices and models that one thread changes while another uses them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import isoboost
from samples import sample, saved

DATA = sample(rows=20_000, features=3, weighted=False)


def results_beside(change, use, times=12):
    """What `use` gives while this thread keeps calling change(0) and change(1)."""
    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(lambda: {use() for _ in range(times)})
        while not results.done():
            change(0), change(1)
        return results.result()


@pytest.mark.parametrize("field", ["label", "weight", "base_margin"])
@pytest.mark.parametrize("work", ["update", "predict", "slice"])
def test_each_call_sees_a_field_wholly_old_or_new(device, field, work):
    matrix, model = DATA.matrix(), DATA.train(1, device=device)
    values = [np.abs(DATA.y), np.abs(DATA.y[::-1])]

    def change(which):
        matrix.set_info(**{field: values[which]})

    def use():
        if work == "predict":
            return model.predict(matrix).tobytes()
        if work == "slice":
            return matrix.slice(np.arange(20_000)).get_float_info(field).tobytes()
        longer = model.copy()
        longer.update(matrix, 1)
        return saved(longer)

    expected = {change(which) or use() for which in (0, 1)}

    assert results_beside(change, use) <= expected


@pytest.mark.parametrize("options", [{}, {"pred_contribs": True}, {"pred_leaf": True}])
def test_each_prediction_sees_a_model_wholly_old_or_new(device, options):
    files = [DATA.train(2, max_depth=depth).save_raw() for depth in (2, 3)]
    model, matrix = isoboost.Booster({"device": device}), DATA.matrix()

    def change(which):
        model.load_model(files[which])

    def use():
        return model.predict(matrix, **options).tobytes()

    expected = {change(which) or use() for which in (0, 1)}

    assert results_beside(change, use) <= expected
