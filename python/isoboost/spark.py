"""XGBoost's Spark estimators, which have no counterpart here."""

raise ImportError("The Spark estimators are not implemented in isoboost. Use isoboost.dask.")
