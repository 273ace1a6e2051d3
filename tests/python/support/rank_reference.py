"""Ranking metrics of one query, written as their definitions read, and queries to try them on."""

import itertools

import numpy as np


def of_order(name, ranked, exp_gain=True):
    """The metric for labels that are already in ranked order."""
    metric, _, k = name.rstrip("-").partition("@")
    k = int(k) if k else len(ranked)
    ranked = np.asarray(ranked, dtype=np.float64)
    top, positives = ranked[:k], ranked.sum()
    ranks = np.arange(1, len(top) + 1)
    without_positives = 0 if name.endswith("-") else 1
    if metric == "pre":
        return top.mean()
    if metric == "mrr":
        return (top / ranks).max()
    if metric == "ndcg":
        gains = 2**ranked - 1 if exp_gain else ranked
        got, best = (g[:k] @ (1 / np.log2(ranks + 1)) for g in (gains, np.sort(gains)[::-1]))
        return got / best if best > 0 else without_positives
    if positives == 0:
        return without_positives
    if metric == "recall":
        return top.sum() / positives
    return (top * top.cumsum() / ranks).sum() / min(positives, k)


def in_input_order(name, label, score, exp_gain=True):
    return of_order(name, label[np.argsort(-score, kind="stable")], exp_gain)


def over_all_orders(name, label, score):
    """The mean over every order of every tie."""
    ties = [itertools.permutations(label[score == value]) for value in np.unique(score)[::-1]]
    return np.mean([of_order(name, np.concatenate(order)) for order in itertools.product(*ties)])


def ordered_pairs(label, score):
    higher = label[:, None] > label
    credit = (np.sign(score[:, None] - score) + 1) / 2
    return credit[higher].mean(dtype=np.float64) if higher.any() else np.nan


def each_query(function, group, *arrays):
    parts = (np.split(array, np.cumsum(group)[:-1]) for array in arrays)
    return np.array([function(*query) for query in zip(*parts, strict=True)])


def draw(rows, seed=0, grades=2, distinct=None):
    """Labels, and scores that follow them loosely with about `distinct` values or no ties."""
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) ** 2 * grades).astype(int)
    order = np.argsort(np.argsort(label + rng.normal(size=rows) * grades))
    score = order if distinct is None else order * distinct // max(rows, 1)
    return label.astype(np.float32), (score - score.max(initial=0) // 2).astype(np.float32)


def evaluate_margins(library, params, label, score, **info):
    """What a booster reports for a model whose margins are these scores."""
    matrix = library.DMatrix(np.zeros((len(label), 1)), label, base_margin=score, **info)
    log = {}
    params = {**params, "eta": 0}
    library.train(params, matrix, 1, evals=[(matrix, "m")], evals_result=log, verbose_eval=False)
    return {name: values[0] for name, values in log["m"].items()}
