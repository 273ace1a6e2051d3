"""Writes docs/parameters.md from the library's table of parameters."""

from pathlib import Path

from isoboost._base.library import param_reference

PAGE = Path(__file__).resolve().parent.parent / "docs" / "parameters.md"
OPENING = """# Parameters

<!-- `make docs` writes this page from the table in src/params/table.cpp. -->

A second name is an alias. A value out of range is an error, and an unknown name gets a warning that
suggests the nearest. See also [trees.md](trees.md), [objectives.md](objectives.md),
[metrics.md](metrics.md) and [ranking.md](ranking.md).
"""

if __name__ == "__main__":
    PAGE.write_text(OPENING + param_reference().decode())
