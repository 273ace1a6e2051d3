"""The folders of the checkout that tests read."""

from pathlib import Path

SUPPORT = Path(__file__).parent
FIXTURES = SUPPORT.parent / "fixtures"
ROOT = SUPPORT.parents[2]
