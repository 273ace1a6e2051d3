"""Draws the speed-ups in some of run.py's JSON reports, a panel for each.

python bench/chart.py gpu.json cpu.json --output docs/speed.svg
"""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def speed_ups(report):
    return {
        workload: figures["xgboost"]["seconds"] / figures["isoboost"]["seconds"]
        for workload, figures in report["results"].items()
        if {"xgboost", "isoboost"} <= figures.keys()
    }


def draw(reports, output):
    panels = [speed_ups(report) for report in reports]
    names = list(dict.fromkeys(name for panel in panels for name in panel))
    figure = Figure(figsize=(4.4 * len(reports), 1 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots(1, len(reports), sharey=True, squeeze=False)[0]
    for ax, report, panel in zip(axes, reports, panels, strict=True):
        bars = ax.barh([names.index(name) for name in panel], list(panel.values()), color="#2a7ab0")
        ax.bar_label(bars, fmt="%.1fx", padding=2, fontsize=8)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(xscale="log", xlim=(0.5, 2.5 * max(panel.values())), xlabel="times XGBoost's speed")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_title(f"{report['hardware']}\n{report['scale']:.0%} of the rows", fontsize=9)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.4, -0.6))
    # Text stays text, and equal figures give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(output, metadata={"Date": None} if output.suffix == ".svg" else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, default=Path("speed.svg"))
    arguments = parser.parse_args()
    draw([json.loads(path.read_text()) for path in arguments.reports], arguments.output)
