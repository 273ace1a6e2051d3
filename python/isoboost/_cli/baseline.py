"""The lines that set a model's scores beside a trivial baseline's."""

from typing import Any, TypeAlias

from .._scoring.bootstrap import higher_is_better
from .._scoring.scored import Scored
from .._scoring.truth import Truth
from .._scoring.words import describe_baseline
from ..config import config_context

Fields: TypeAlias = list[tuple[str, object]]


def baseline_results(
    scored: Scored, metrics: list[str], classes: list[Any] | None, learnt: Truth | None = None
) -> dict[str, Any]:
    """For --json. Of two `classes`, the last is the positive one."""
    baseline = scored.baseline(learnt)
    with config_context(verbosity=0):  # the model's own scores have given any warning
        scores = baseline.scores(metrics) if metrics else {}
    results: dict[str, Any] = {
        "baseline": {"rule": describe_baseline(baseline, classes), "scores": scores}
    }
    if classes is not None and len(classes) == 2:
        results["positive"] = classes[1]
    return results


def baseline_fields(results: dict[str, Any], scores: dict[str, float]) -> Fields:
    """For the terminal. `scores` are the model's."""
    rule, theirs = results["baseline"]["rule"], results["baseline"]["scores"]
    fields: Fields = []
    if theirs:
        fields.append(("baseline", f"{spell_scores(theirs)} ({rule})"))
    if unbeaten := [
        name
        for name, value in theirs.items()
        if (scores[name] - value) * (1 if higher_is_better(name) else -1) <= 1e-6 * abs(value)
    ]:
        fields.append(("caution", f"no better than the baseline in {', '.join(unbeaten)}"))
    if "positive" in results:
        fields.append(("positive", repr(results["positive"])))
    return fields


def spell_scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.6g}" for name, value in scores.items())
