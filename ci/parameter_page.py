"""Writes docs/parameters.md from the library's table of parameters."""

from pathlib import Path

from isoboost._base.library import param_reference

PAGE = Path(__file__).resolve().parent.parent / "docs" / "parameters.md"
OPENING = """# Parameters

<!-- `make docs` writes this page from the table in src/params/table.cpp. -->

[Tuning](tuning.md) says which of these to try first. [Trees](trees.md),
[Objectives](objectives.md), [Metrics](metrics.md) and [Ranking](ranking.md) explain what they do.

A second name is an alias, and giving the two different values is an error, except that `nthread`
overrides `n_jobs`. A value out of range is an error too, and so is an unknown name: the message
gives the nearest name, or ours for one from LightGBM or CatBoost. `n_estimators` and
`early_stopping_rounds` may be in `params` if they agree with the arguments of `train`.

A name from XGBoost that changes nothing, such as `silent` or `predictor`, gives a warning. So
does a parameter of a loss that neither the objective nor a metric uses.
"""

if __name__ == "__main__":
    PAGE.write_text(OPENING + param_reference().decode())
