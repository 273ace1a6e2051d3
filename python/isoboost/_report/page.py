"""Gathers a report's sections and fills in page.html."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources

from .._base.library import VERSION
from .._base.optional_imports import require
from .._io.files import Path, checked_path, write_file
from .._scoring.bootstrap import Comparison
from .._scoring.words import plain
from ..config import config_context
from .blocks import Section
from .charts import chart_style
from .checks import cautions, doubts
from .classes import binary_sections, multiclass_sections, multilabel_sections
from .importance import contributions, importance_sections
from .learning import learning_sections, round_warnings
from .queries import ranking_sections
from .residuals import quantile_sections, regression_sections
from .sample import Sample
from .slices import slice_sections
from .subject import Subject
from .verdict import compare_with_baseline, judge, score_table

_TASK_SECTIONS: dict[str, Callable[[Subject], list[Section]]] = {
    "binary": binary_sections,
    "multiclass": multiclass_sections,
    "multilabel": multilabel_sections,
    "ranking": ranking_sections,
    "regression": regression_sections,
    "quantiles": quantile_sections,
    "other": lambda _: [],
}


@dataclass(frozen=True)
class Report:
    """One self-contained page, which a notebook shows as a cell's result.

    `scores` has, for each metric, the model as `first` and the baseline as `second`.
    """

    summary: str
    warnings: list[str]
    scores: dict[str, Comparison] = field(repr=False)
    html: str = field(repr=False)

    def save(self, path: Path) -> None:
        """On failure an old file stays."""
        write_file(checked_path("path", path), self.html.encode())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart."""
        return (
            f'<iframe title="Model report" sandbox srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 80vh; min-height: 600px; border: 0"></iframe>'
        )


def require_extra(user: str) -> None:
    for module in ("jinja2", "matplotlib.figure"):
        require(module, user, "isoboost[report]")


def make_report(subject: Subject) -> Report:
    subject.scored  # noqa: B018  (its warnings are about the user's rows, unlike later ones)
    with config_context(verbosity=0), chart_style():
        scores = compare_with_baseline(subject)
        verdict, sample = judge(subject, scores), Sample(subject)
        shap = contributions(subject, sample)
        serious = doubts(subject, sample, shap.features)
        warnings = serious + cautions(subject) + round_warnings(subject)
        sections = [
            Section("How good is it?", "", [score_table(subject, scores)]),
            *_TASK_SECTIONS[subject.kind](subject),
            *slice_sections(subject, sample, shap.features),
            *importance_sections(subject, sample, shap),
            *learning_sections(subject),
        ]
    if serious and verdict.tone == "good":
        verdict.tone, verdict.headline = (
            "mixed",
            "The model beats the baseline, but see the warnings.",
        )
    if subject.role is None and verdict.tone != "bad":
        verdict.sentence += " This holds for new rows only if the model was not trained on these."
    environment = require("jinja2", "A report").Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        target=plain(", ".join(subject.targets), 80),
        verdict=verdict,
        warnings=warnings,
        sections=sections,
        facts=_facts(subject),
    )
    return Report(f"{verdict.headline} {verdict.sentence}", warnings, scores, page)


def _facts(subject: Subject) -> list[tuple[str, str]]:
    truth, booster = subject.scored.truth, subject.booster
    rows = f"{truth.rows:,}" + ("" if truth.qid is None else f" in {truth.units:,} queries")
    rows += "" if subject.source is None else f", from {plain(subject.source, 80)}"
    rows += "." if truth.weights is None else ". They count by their weights."
    if subject.role == "held-out" and booster.attr("best_iteration") is not None:
        rows += " They also chose when to stop training, which flatters the scores a little."
    fitted = "the training rows" if subject.learnt else "these rows"
    unit = "rows" if truth.qid is None else "whole queries"
    return [
        ("Rows", rows),
        (
            "Model",
            f"{booster.num_boosted_rounds():,} rounds of {subject.scored.params['objective']}.",
        ),
        (
            "Baseline",
            "The mean over all orders of each query's rows."
            if subject.kind == "ranking"
            else f"The constant prediction that fits {fitted} best.",
        ),
        ("Intervals", f"From a paired bootstrap of {unit}. They leave out the luck of training."),
        ("Made by", f"isoboost {VERSION}"),
    ]
