"""How people write numbers, dates and the lack of a value. No locale plays a part."""

import datetime
import re
import unicodedata

from .read_options import DATE_ORDERS

# In lower case. The first set never names a class, whereas "none" or "-" may.
NEVER_A_CLASS = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "(null)", "\\n", "?"]
) | {"#n/a", "#na", "#div/0!", "#value!", "#null!", "#num!", "#ref!", "#name?"}
MISSING = NEVER_A_CLASS | {
    "none",
    "nil",
    "missing",
    "-",
    "--",
    "---",
    ".",
    "..",
    "\u2013",
    "\u2014",
}

CURRENCY = re.compile(r"[$\xa2-\xa5\u20a0-\u20bf]")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    )
    digits = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:[eE][-+]?\d+)?", re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_WITH_CURRENCY = re.compile(rf"([-+]?){CURRENCY.pattern} ?(.+)|(.+?) ?{CURRENCY.pattern}")


def number_readings(word: str) -> dict[str, float]:
    """The number that a text stands for under each decimal mark that fits it."""
    if not word.isascii() and not any(unicodedata.category(c) == "No" for c in word):  # as in 10²
        word = unicodedata.normalize("NFKC", word).replace("\u2212", "-").replace("\u2013", "-")
    divisor = 1
    if word.startswith("(") and word.endswith(")"):  # an accountant's minus
        word, divisor = word[1:-1], -1
    if word.endswith("%"):
        word, divisor = word[:-1].rstrip(), divisor * 100
    elif CURRENCY.search(word) and (parts := _WITH_CURRENCY.fullmatch(word)):
        word = "".join(parts.groups(""))
    return {
        mark: float(word.translate(_TO_PLAIN[mark])) / divisor
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(word)
    }


_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_TIME = re.compile(
    r"(?:^|t|,? +)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s?([ap]m)? ?"
    r"(?:z|utc|gmt|([-+])(\d\d):?(\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_ALL_DIGITS = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WITH_MONTH_NAME = [
    re.compile(rf"(?:[a-z]{{3,9}},? )?{middle},?[-/ ](?P<year>\d{{4}}|\d\d)")
    for middle in (rf"{_DAY}[-/ ](?P<month>[a-z]+)\.?", rf"(?P<month>[a-z]+)\.?[-/ ]{_DAY}")
]
_EPOCH = datetime.date(1970, 1, 1).toordinal()


def date_readings(word: str) -> dict[str, float]:
    """Days since 1970, in UTC if there is a zone, under each order of fields that fits a text.

    A time without a date is a fraction of a day.
    """
    if not 4 <= len(word) <= 60:
        return {}
    word, fraction = word.lower(), 0.0
    if time := _TIME.search(word):
        hour, minute = int(time[1]), int(time[2])
        second = float((time[3] or "0").replace(",", "."))
        if hour > (12 if time[4] else 24) or minute > 59 or second >= 61:
            return {}
        if time[4]:
            hour = hour % 12 + 12 * (time[4] == "pm")
        if time[5]:
            minute -= int(time[5] + "1") * (60 * int(time[6]) + int(time[7] or 0))
        word, fraction = word[: time.start()], (3600 * hour + 60 * minute + second) / 86400
        if not word:
            return dict.fromkeys(DATE_ORDERS, fraction)
    readings = {}
    for order, (year, month, day) in _date_fields(word).items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        try:
            ordinal = datetime.date(century + int(year), int(month), int(day)).toordinal()
        except ValueError:
            continue
        readings[order] = ordinal - _EPOCH + fraction
    return readings


def _date_fields(word: str) -> dict[str, tuple[str, str, str]]:
    if parts := _YEAR_FIRST.fullmatch(word):
        return dict.fromkeys(DATE_ORDERS, (parts[1], parts[3], parts[4]))
    if parts := _ALL_DIGITS.fullmatch(word):
        a, separator, b, c = parts.groups()
        if separator == "." and len(c) == 2 and len(word) < 8:  # more likely a version
            return {}
        fields = {"dmy": (c, b, a), "mdy": (c, a, b)}
        return {**fields, "ymd": (a, b, c)} if len(a) == len(c) == 2 else fields
    for pattern in _WITH_MONTH_NAME:
        if (parts := pattern.fullmatch(word)) and (month := _MONTH_NUMBERS.get(parts["month"])):
            return dict.fromkeys(DATE_ORDERS, (parts["year"], str(month), parts["day"]))
    return {}
