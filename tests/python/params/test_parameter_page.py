"""The reference page is that of the table."""

import locations
from isoboost._base.library import param_reference


def test_the_page_is_up_to_date():
    page = (locations.ROOT / "docs" / "parameters.md").read_text()

    assert page[page.index("\n## ") :] == param_reference().decode(), "run `make docs`"
    assert "| `eta`, `learning_rate` | `0.3` | a finite number of at least 0 |" in page
