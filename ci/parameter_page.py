"""Writes docs/parameters.md from the library's table of parameters."""

from pathlib import Path

from isoboost._base.library import param_reference

PAGE = Path(__file__).resolve().parent.parent / "docs" / "parameters.md"
OPENING = """# Parameters

<!-- `make docs` writes this page from the table in src/params/table.cpp. -->

A second name is an alias. See also [trees.md](trees.md), [objectives.md](objectives.md),
[metrics.md](metrics.md) and [ranking.md](ranking.md).

| Case | Result |
|---|---|
| A value out of range | An error |
| Both names, with different values | An error, except that `nthread` overrides `n_jobs` |
| An unknown name | An error that gives the nearest name, or ours for LightGBM's or CatBoost's |
| A name from XGBoost that changes nothing, such as `silent` or `predictor` | A warning |
| `n_estimators` or `early_stopping_rounds` in `params` | Accepted if the argument is the same |
| A parameter of a loss that neither the objective nor a metric uses | A warning |
"""

if __name__ == "__main__":
    PAGE.write_text(OPENING + param_reference().decode())
