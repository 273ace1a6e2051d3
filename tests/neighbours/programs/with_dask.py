"""Worker processes train with isoboost, through xgboost.dask and in tasks of their own."""

import dask.array
import xgboost as xgb
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes
from xgboost import dask as dxgb

x, y = load_diabetes(return_X_y=True)


def fit():
    return xgb.XGBRegressor(n_estimators=3).fit(x, y)


if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as on:
        in_task = on.submit(fit).result()
        parts = dask.array.from_array(x, (150, -1)), dask.array.from_array(y, 150)
        shared = dxgb.DaskXGBRegressor(n_estimators=3).fit(*parts)
        assert_array_equal(shared.predict(parts[0]).compute(), fit().predict(x))
    assert in_task.get_booster().save_raw() == fit().get_booster().save_raw()
    assert b"isoboost" in in_task.get_booster().save_raw()
