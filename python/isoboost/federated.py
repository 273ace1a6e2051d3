"""XGBoost's federated learning, which has no counterpart here."""

raise ImportError("Federated learning is not implemented in isoboost.")
