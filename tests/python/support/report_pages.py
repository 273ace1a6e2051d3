"""Reads a report's page as a person would."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

# Each would run, load something or break the page, were it not escaped.
HOSTILE = (
    '<img src=x onerror="document.title=1">',
    "</td><script>x()</script>",
    "$\\x$ {{7*7}}\x01&",
)


class Page(HTMLParser):
    """`rows` has the cells of each table row, with their small print after a bar."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self.text, self.charts, self._in_cell = set(), [], "", {}, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True
        elif tag == "small":
            self.rows[-1][-1] += "|"
        elif tag == "img":
            found = dict(attributes)
            svg = base64.b64decode(found["src"].removeprefix("data:image/svg+xml;base64,"))
            texts = [text.strip() for text in ElementTree.fromstring(svg).itertext()]
            self.charts[found["alt"].removeprefix("Chart: ")] = list(filter(None, texts))

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data.strip()

    def row(self, heading):
        return next(row[1:] for row in self.rows if row[0] == heading)

    def after(self, heading):
        """The rows that follow the first with this heading."""
        return self.rows[[row[0] for row in self.rows].index(heading) + 1 :]
