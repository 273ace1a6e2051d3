"""A ranker's score on each query."""

import numpy as np

from .._scoring.bootstrap import mean_scorer
from .._scoring.words import metric_title, number, percent, plain
from .blocks import Cell, Chart, Section, Table
from .charts import BASELINE, MODEL, finish, new_axes
from .subject import Subject

_DEPTHS, _MOST_QUERIES = (1, 2, 3, 5, 7, 10, 15, 20), 10


def query_sizes(subject: Subject) -> tuple[np.ndarray, np.ndarray]:
    """Each query's rows, and how many of them are relevant."""
    truth, threshold = subject.scored.truth, subject.scored.params.get("relevance_threshold")
    label = truth.label[:, 0]
    relevant = label > 0 if threshold is None else label >= float(threshold)
    return np.bincount(truth.unit_of_row), np.bincount(truth.unit_of_row, relevant).astype(np.intp)


def ranking_sections(subject: Subject) -> list[Section]:
    truth, metric, title = subject.scored.truth, subject.metric, metric_title(subject.metric)
    sizes, relevant = query_sizes(subject)
    names = [metric, *(f"ndcg@{depth}" for depth in _DEPTHS if f"ndcg@{depth}" != metric)]
    weights = truth.unit_weights
    judged = (relevant > 0) & (weights > 0)
    if not judged.any():
        return []
    model, chance = (s.per_query(names)[:, judged] for s in (subject.scored, subject.baseline))
    weights, places = weights[judged], np.flatnonzero(judged)

    spread = new_axes(f"{title} of a query", "Share of queries", "y")
    bins = {"bins": np.linspace(0, 1, 11), "weights": weights / weights.sum()}
    spread.hist(np.clip(model[0], 0, 1), color=MODEL, rwidth=0.92, label="Model", **bins)
    outline = {**BASELINE, "color": "black", "histtype": "step"}
    spread.hist(np.clip(chance[0], 0, 1), label="Random order", **outline, **bins)
    spread.margins(y=0.35)  # room for the legend
    wins, losses = (
        np.average(gap > 1e-6, weights=weights)
        for gap in (model[0] - chance[0], chance[0] - model[0])
    )

    depth = new_axes("Rows counted from the top", "NDCG (higher is better)")
    order = [names.index(f"ndcg@{count}") for count in _DEPTHS]
    ours, theirs = (np.array(mean_scorer(v[order], weights)(np.ones(1))) for v in (model, chance))
    depth.plot(_DEPTHS, ours, "o-", color=MODEL, markersize=4, label="Model")
    depth.plot(_DEPTHS, theirs, label="Random order", **BASELINE)
    depth.set(ylim=(0, 1.03), xticks=[1, 5, 10, 15, 20])

    rows = [
        [
            Cell(plain(query if subject.query_names is None else subject.query_names[query])),
            Cell(f"{relevant[query]:,} of {sizes[query]:,}"),
            Cell(f"{model[0, index]:.3f}"),
            Cell(f"{chance[0, index]:.3f}"),
        ]
        for index in np.argsort(model[0] - chance[0], kind="stable")[:_MOST_QUERIES]
        for query in [int(places[index])]
    ]
    intro = (
        f"These are the {judged.sum():,} queries that have a relevant row. On them the model's "
        f"{title} is {number(np.average(model[0], weights=weights))}, against "
        f"{number(np.average(chance[0], weights=weights))} for a random order."
    )
    blocks: list[Table | Chart] = [
        finish(
            spread,
            "Scores of single queries",
            f"The model beats a random order on {percent(wins)} of the queries, and loses on "
            f"{percent(losses)}. The more queries on the right, the better.",
        ),
        finish(depth, "Score by depth", "The left end counts only the first row of each list."),
        Table(
            "The worst queries",
            f"By how far their {title} falls short of a random order's.",
            ["Query", "Relevant rows", "Model", "Random"],
            rows,
        ),
    ]
    return [Section("Which queries does it get wrong?", intro, blocks)]
