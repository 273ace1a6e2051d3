"""What page.html lays out. Every string here is plain text, which the template escapes."""

from dataclasses import dataclass, field


@dataclass
class Cell:
    text: str
    note: str = ""  # in smaller type below
    bar: float | None = None  # its length, from 0 to 1
    shade: float = 0  # from 0 to 1
    tone: str = ""  # "good" or "bad"


@dataclass
class Table:
    """The first cell of a row is its heading."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    style: str = ""  # "wide" takes the page's width, and "matrix" has shaded cells
    notes: list[str] = field(default_factory=list)  # a line under each row


@dataclass
class Chart:
    title: str
    caption: str
    uri: str


@dataclass
class Section:
    title: str
    intro: str = ""
    blocks: list[Table | Chart] = field(default_factory=list)
