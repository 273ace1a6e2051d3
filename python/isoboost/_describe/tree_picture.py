"""One tree as labelled boxes and arrows, and those in Graphviz's language or on axes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.arguments import integer
from .._base.errors import XGBoostError
from .._core.booster import Booster
from .._core.params import is_linear
from .._io.files import Path
from .tree_table import no_trees

# Matplotlib would otherwise read what lies between two dollar signs as a formula.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_MOST_CATEGORIES = 8


@dataclass
class Box:
    number: int
    depth: int
    text: str
    arrows: list[tuple[int, str]] = field(default_factory=list)  # to "yes", then to "no"


def read_boxes(booster: Booster, tree: int, fmap: Path, with_stats: bool) -> list[Box]:
    """A parent comes before its children, and its "yes" side before its "no" side."""
    if is_linear(booster):
        raise no_trees()
    dumps = booster.get_dump(fmap=fmap, with_stats=with_stats, dump_format="json")
    if integer("tree_idx", tree) >= len(dumps):
        raise XGBoostError(f"tree_idx is {tree}, but the model has {len(dumps)} trees.")
    names = _category_names(booster)
    boxes, waiting = [], [(json.loads(dumps[tree]), 0)]
    while waiting:
        node, depth = waiting.pop()
        lines = [_leaf(node["leaf"]) if "leaf" in node else _condition(node, names)]
        lines += [f"{key}={node[key]:.6g}" for key in ("gain", "cover") if key in node]
        box = Box(node["nodeid"], depth, "\n".join(lines))
        boxes.append(box)
        if "children" in node:
            for side in ("yes", "no"):
                missing = ", missing" if node.get("missing") == node[side] else ""
                box.arrows.append((node[side], side + missing))
            children = {child["nodeid"]: child for child in node["children"]}
            waiting += [(children[node[side]], depth + 1) for side in ("no", "yes")]
    return boxes


def _category_names(booster: Booster) -> dict[str, list[Any]]:
    schema = booster._get_schema()
    pairs = zip(schema.get("names") or (), schema.get("categories") or (), strict=False)
    return {name: (it or {}).get("strings") or (it or {}).get("integers", []) for name, it in pairs}


def _leaf(value: Any) -> str:
    if isinstance(value, list):
        return f"leaf=[{', '.join(f'{one:.6g}' for one in value)}]"
    return f"leaf={value:.6g}"


def _condition(node: dict[str, Any], names: dict[str, list[Any]]) -> str:
    feature, condition = str(node["split"]), node.get("split_condition")
    if condition is None:  # an indicator
        return feature
    if not isinstance(condition, list):
        # A dump gives a float32 nine digits, and a threshold inside a float32 all that it needs.
        short = np.float32(condition)
        plain = isinstance(condition, float) and float(f"{short:.9g}") == condition
        return f"{feature}<{str(short) if plain else condition}"
    known = names.get(feature, [])
    shown = [str(known[code] if code < len(known) else code) for code in condition]
    if len(shown) > _MOST_CATEGORIES:
        shown[_MOST_CATEGORIES - 1 :] = [f"and {len(shown) - _MOST_CATEGORIES + 1} more"]
    return f"{feature}:{{{', '.join(shown)}}}"


def to_dot(
    boxes: list[Box],
    graph: Mapping[str, Any],
    colors: tuple[str, str],
    condition_style: Mapping[str, Any],
    leaf_style: Mapping[str, Any],
) -> str:
    lines = [f"graph {_attributes(graph)}"]
    for box in boxes:
        style = condition_style if box.arrows else leaf_style
        label = _literal(box.text, in_record=str(style.get("shape")).endswith("record"))
        lines.append(f"{box.number} {_attributes({'label': label, **style})}")
        for (child, text), color in zip(box.arrows, colors, strict=False):
            lines.append(f"{box.number} -> {child} {_attributes({'label': text, 'color': color})}")
    return "digraph {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _literal(text: str, in_record: bool) -> str:
    """Even within quotes, Graphviz expands escapes such as \\N, and entities such as &lt;."""
    text = text.replace("\\", "\\\\").replace("&", "&amp;").replace("\n", "\\n")
    return "".join(f"\\{c}" if c in "{}|<>" else c for c in text) if in_record else text


def _attributes(values: Mapping[str, Any]) -> str:
    quoted = {key: str(value).replace('"', '\\"') for key, value in values.items()}
    return "[ " + " ".join(f'{key}="{value}"' for key, value in quoted.items()) + " ]"


def draw(
    ax: Any,
    boxes: list[Box],
    rankdir: str,
    colors: tuple[str, str],
    condition_style: Mapping[str, Any],
    leaf_style: Mapping[str, Any],
) -> None:
    """Gives each leaf a lane of its own, and puts a split midway between its children."""
    leaves = [box for box in boxes if not box.arrows]
    lanes = {box.number: lane + 0.5 for lane, box in enumerate(leaves)}
    for box in reversed(boxes):
        if box.arrows:
            lanes[box.number] = sum(lanes[child] for child, _ in box.arrows) / 2
    levels = max(box.depth for box in boxes) + 1
    places = {}
    for box in boxes:
        across, along = lanes[box.number] / len(leaves), (box.depth + 0.5) / levels
        along = 1 - along if rankdir in ("TB", "RL") else along
        places[box.number] = (across, along) if rankdir in ("TB", "BT") else (along, 1 - across)

    width, height = ax.get_window_extent().size * 72 / ax.figure.dpi
    needed = extent(boxes, rankdir)
    size = max(min(10.0, width / needed[0], height / needed[1]), 1.0)
    centred = {"ha": "center", "va": "center", **PLAIN_TEXT}
    for box in boxes:
        x, y = places[box.number]
        style = condition_style if box.arrows else leaf_style
        frame = {
            "boxstyle": "round",
            "facecolor": style.get("fillcolor", "white" if box.arrows else "0.92"),
            "edgecolor": style.get("color", "0.3"),
            "linewidth": size / 12,
        }
        ax.text(x, y, box.text, size=size, color="black", bbox=frame, zorder=3, **centred)
        for (child, text), color in zip(box.arrows, colors, strict=False):
            x2, y2 = places[child]
            ax.plot([x, x2], [y, y2], color=color, linewidth=size / 10)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": size / 10}
            middle = (x + x2) / 2, (y + y2) / 2
            ax.text(*middle, text, size=0.8 * size, color=color, bbox=backing, **centred)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()


def extent(boxes: list[Box], rankdir: str) -> tuple[float, float]:
    """The width and height, in font sizes, at which no two boxes touch."""
    texts = [box.text.split("\n") for box in boxes]
    widths = [0.62 * max(map(len, lines)) + 1.5 for lines in texts]
    height = 1.2 * max(map(len, texts)) + 1.2
    leaves, levels = sum(not box.arrows for box in boxes), max(box.depth for box in boxes) + 1
    if rankdir in ("TB", "BT"):
        # A split has at least two lanes to itself.
        lane = max(w / 2 if box.arrows else w for w, box in zip(widths, boxes, strict=True))
        return leaves * lane, levels * (height + 3)
    return levels * (max(widths) + 6), leaves * height
