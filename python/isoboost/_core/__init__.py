"""Booster, the matrices and DataIter, which `isoboost.core` exports."""
