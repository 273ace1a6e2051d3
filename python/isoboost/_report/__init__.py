"""The report: one page that says whether a model is good, and why."""
