"""XGBoost's feature map: a text file with a line of number, name and type for each feature."""

import re

from .._base.errors import XGBoostError
from .files import Path, checked_path, read_file

_LINE = re.compile(r"([0-9]{1,10})\s+(.+)\s(q|i|int|float|c)")


def read_feature_map(fmap: Path) -> dict[str, list[str]] | None:
    """The names and types, as a schema. None for an empty path, which stands for no map."""
    path = checked_path("fmap", fmap)
    if not path:
        return None
    try:
        text = read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise XGBoostError(f"The feature map {path!r} is not UTF-8: {error}.") from None
    types: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        match = _LINE.fullmatch(line.strip())
        if not match or int(match[1]) != len(types) or match[2].strip() in types:
            raise XGBoostError(
                f"Line {number} of the feature map {path!r} is {line[:80]!r}, but must hold the "
                f"number {len(types)}, a new name, and one of the types q, i, int, float and c."
            )
        types[match[2].strip()] = match[3]
    return {"names": list(types), "types": list(types.values())}
