"""Files as people save them give the clean file's values, or a message that names the cause."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import isoboost
from isoboost._io import delimited, streams
from isoboost._io.uri import read_uri
from isoboost.core import XGBoostError
from packages import import_xgboost
from samples import assert_same_model, integers, trees_of

CLEAN = """\
tree,height,mass,planted,code
érable,1.5,1250,2020-01-13,007
oak,,3750,2021-03-02,7
oak,-20.25,12,,12
ash,0.125,1000000,1969-12-31,007
"""
EXPECTED = {
    "tree": ["érable", "oak", "oak", "ash"],
    "height": [1.5, None, -20.25, 0.125],
    "mass": [1250, 3750, 12, 1e6],
    "planted": [18274, 18688, None, -1],
    "code": ["007", "7", "12", "007"],
}
pytestmark = pytest.mark.filterwarnings("ignore:.*looks like '0*7'")


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return save


@pytest.fixture
def read(save):
    def read(content, query=""):
        frame = read_uri(f"{save(content)}?{query}", None, None, None, None).data
        columns = [
            [None if np.isnan(v) else v for v in c.values.tolist()]
            if c.categories is None
            else [None if code < 0 else c.categories[code] for code in c.values]
            for c in frame.columns
        ]
        return dict(zip(frame.names or range(len(columns)), columns, strict=True))

    return read


def swap(text, **pairs):
    for old, new in pairs.values():
        assert old in text
        text = text.replace(old, new)
    return text


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**sheets):
    book, content = pytest.importorskip("openpyxl").Workbook(), io.BytesIO()
    for title, rows in sheets.items():  # the first, named "Sheet", stays empty
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
        for cell in page["B"] if title == "shares" else ():
            cell.number_format = "0%"
    book.save(content)
    return content.getvalue()


GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal-commas": GERMAN,
    "german-thousands": swap(GERMAN, a=("1250", "1.250"), b=("1000000", "1.000.000")),
    "tabs": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "byte-order-mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a/b.csv": CLEAN, "a/": "", "__MACOSX/._b.csv": "x"}),
    "gzip-members": b"".join(gzip.compress(letter.encode(), mtime=0) for letter in CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank-rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "padding": CLEAN.replace(",", " , ").replace("oak", "oak\0\0"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaced-quotes": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "delimiter-after-rows": CLEAN.replace("\n", ",\n").replace("code,", "code"),
    "delimiter-after-header": CLEAN.replace("code", "code,"),
    "empty-column": CLEAN.replace("\n", ",\n"),
    "excel-hint": "sep=;\n" + GERMAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "joined-files": CLEAN.replace("\nash", "\n" + CLEAN.partition("\n")[0] + "\nash"),
    "separate-accents": CLEAN.replace("é", "e\u0301"),
    **{word: CLEAN.replace(",,", f",{word},") for word in ("NA", "n/a", "NULL", "#N/A", "?", "-")},
    "thousands": swap(CLEAN, a=("1250", '"1,250"'), b=("1000000", '"1,000,000"')),
    "thousands-by-other-columns": swap(CLEAN, a=("1250", '"1,250"')),
    "other-thousands": swap(CLEAN, a=("1250", "1\u202f250"), b=("1000000", "1'000'000")),
    "spelt-numbers": swap(
        CLEAN, a=("-20.25", "\u221220.25"), b=("0.125", "+.125"), c=("1.5", "15E-1")
    ),
    "money": swap(CLEAN, a=("-20.25", "($20.25)"), b=("1.5", "$1.50"), c=("1250", "1250 €")),
    "percentages": swap(CLEAN, a=("-20.25", "-2025%"), b=("0.125", "12.5 %"), c=("1.5", "150%")),
    "units": swap(CLEAN, a=("-20.25", "-20.25 m"), b=("0.125", "0.125 m"), c=("1.5", "1.5 m")),
    "day-first": swap(CLEAN, a=("2020-01-13", "13/01/2020"), b=("2021-03-02", "2/3/2021")),
    "month-first": swap(CLEAN, a=("2020-01-13", "1/13/20"), b=("2021-03-02", "3/2/21")),
    "dotted-dates": swap(CLEAN, a=("2021-03-02", "02.03.2021")),
    "month-names": swap(CLEAN, a=("2020-01-13", "13-Jan-20"), b=("2021-03-02", '"March 2, 2021"')),
    "times": swap(CLEAN, a=("01-13", "01-13T05:30:00+05:30"), b=("03-02", "03-02 12:00 AM")),
}
MIXED = [f"{n} {unit}" for n in range(6) for unit in ("kg", "lb")]
WARNED = {
    "title": ("Trees of 2024\n\n" + CLEAN, "header seems to be line 3"),
    "padded-title": ("Rows,4,,,\nBy,me,,,\n" + CLEAN, "header seems to be line 3"),
    "groups": ("kind,size,size,more,more\n" + CLEAN, "header seems to be line 2"),
    "windows": (CLEAN.encode("cp1252"), "read as Windows-1252, which gives 'érable'.*encoding="),
    "row-numbers": (
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
        "column 1 has no name",
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_form_gives_the_clean_values(read, form):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize("form", WARNED)
def test_a_guess_is_announced(read, form):
    content, message = WARNED[form]

    with pytest.warns(UserWarning, match=message):
        assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        ("7", "2.5", [7, 2.5]),
        ("7", "007", ["7", "007"]),
        ("7", "NaN", [7, None]),
        ("7", "-inf", [7, -np.inf]),
        ("7", str(2**63 + 1), [7, 2**63 + 1]),
        ("0.5", "n/a", [0.5, None]),
        ("0.5", '"1,234.5"', [0.5, 1234.5]),
        ("0.5", " 2", [0.5, 2]),
        ("", "1970-01-02", [None, 1]),
        ("NA", "0.5", [None, 0.5]),
        ("", "oak", [None, "oak"]),
        ("1970-01-02", "1970-01-01T13:00+01:00", [1, 0.5]),
        ("1969-12-31 18:00:00", "", [-0.25, None]),
    ],
)
def test_a_late_row_has_its_say_in_a_columns_kind(read, monkeypatch, usual, late, expected):
    monkeypatch.setattr(delimited, "_LEAST_BLOCK_BYTES", 256)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 1)
    rows = [usual] * 600 + [late] + [usual] * 100

    found = read("a,b\n" + "".join(f"{text},x\n" for text in rows))["a"]

    assert found == expected[:1] * 600 + expected[1:] + expected[:1] * 100


@pytest.mark.parametrize(("word", "encoding"), [("Жуковский", "cp1251"), ("東京", "cp932")])
def test_the_likeliest_code_page_is_offered(read, word, encoding):
    with pytest.raises(XGBoostError, match=f"It may be {encoding}, which gives '{word}'"):
        read(("a,b\n" + f"{word},1\n" * 9).encode(encoding))


@pytest.mark.parametrize("word", ["hääyö", "Ação", "à", "«é»", "€€"])
def test_western_words_are_not_taken_for_another_script(read, word):
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert read(f"a,b\n{word},1\noak,2\n".encode("cp1252"))["a"] == [word, "oak"]


def test_a_long_column_keeps_its_values_as_it_grows(read, monkeypatch):
    monkeypatch.setattr(delimited, "_LEAST_BLOCK_BYTES", 1 << 14)
    values = [*range(30_000), 0.5]

    assert read("a,b\n" + "".join(f"{value},1\n" for value in values))["a"] == values


def test_exit_waits_for_what_a_thread_still_holds():
    program = """
import threading, time
from isoboost._io import arrow_loans
arrow_loans._MOST_SECONDS = 60
def hold(block):
    time.sleep(0.2)
    print("released", flush=True)
threading.Thread(target=hold, args=[arrow_loans.lent(memoryview(b""))], daemon=True).start()
"""
    package = str(Path(isoboost.__file__).parents[1])

    assert subprocess.check_output([sys.executable, "-c", program], cwd=package) == b"released\n"


def test_a_character_may_straddle_the_end_of_the_sample(read, monkeypatch):
    for encoding in ("utf-8", "utf-16"):
        for size in range(100, 112):
            monkeypatch.setattr(streams, "_HEAD_BYTES", size)

            assert read(("a\n" + "€😀\n" * 40).encode(encoding)) == {"a": ["€😀"] * 40}


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        ("a;b\n1.234;x\n5.678;y", "line 2: '1.234' .* decimal mark", "decimal=,", [1234, 5678]),
        ('a,b\n"1,250",x\n7,y', "line 2: '1,250' .* decimal mark", "decimal=,", [1.25, 7]),
        ('a,b\n1.250,"1,2"', "line 2: '1.250' .* decimal mark", "decimal=.&categorical=b", [1.25]),
        ("a\n1/2/1970\n3/2/1970", "line 2: '1/2/1970' .* several dates", "dates=mdy", [1, 60]),
        ("a\n24-01-13", "line 2: '24-01-13' .* several dates", "dates=ymd", [19735]),
        ("a,b\n1,\n2,\n\ntwo,\n3,", "line 5: 'two' .* number", "missing=two", [1, 2, None, 3]),
        ("a\n1\n2\n3+", r"line 4: '3\+'", "categorical=a", ["1", "2", "3+"]),
        ("a,2020,2021\nx,1.5,2\ny,3,4", "may be a header", "header=1", ["x", "y"]),
        ("By,me\na,b\n1,2\n3,4\n5,6", "line 2: 'a'", "skip_lines=1", [1, 3, 5]),
        ("a\nждя\nЃ".encode("cp1251"), "not UTF-8", "encoding=cp1251", ["ждя", "Ѓ"]),
        ("a\nМосква".encode("cp1251"), "not UTF-8", "encoding=cp1251", ["Москва"]),  # noqa: RUF001
        ("a\nда\nнет".encode("cp1251"), "not UTF-8", "encoding=cp1251", ["да", "нет"]),  # noqa: RUF001
        ("a\n12%\n15\n9%", "line 3: '15' .* lacks the %", "percent=a", [0.12, 0.15, 0.09]),
        ("a\n(1)\n(2)", "negative number or a label", "numeric=a", [-1, -2]),
        ("a,b\nx,y\na,b\nx,z", "may be a header", "header=1", ["x", "x"]),
        ("a\n" + "\n".join(MIXED), "mixes .* 'kg', 'lb'", "categorical=a", MIXED),
        ("a\n1,5\n2,5\n3,5", "line 1 .* fits neither", "delimiter=;", [1.5, 2.5, 3.5]),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, content, message, option, values):
    with pytest.raises(XGBoostError, match=rf"{message}.*\?{option.partition('=')[0]}="):
        read(content)

    assert read(content, option)["a"] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3\n4,5\n6,7", "line 3: .* has 1 fields, but the table has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9", "line 3: .* has 3 fields.* in quotes"),
        ('a,b\n1,"two\nlines"\n3,"x\n4,y\n', "line 4: a quoted field does not end"),
        ("a,a\n1,2", "two columns named 'a'"),
        ("a,b\n" + "1,x\n" * 600 + '2,"y\n3,z\n', "line 602: a quoted field does not end"),
        ("a\n1\n2\n1\x002", "line 4: .* not a number"),
        (f"a,b\n{2**60},1\n{2**60 + 1},1\n,1", "missing values and integers beyond"),
        (f"a\n{2**70}\n{2**70 + 1}", "integers beyond 64 bits"),
        ('{"a": 1}\n{"a": "x"}', "cannot be read as JSON Lines"),
        ('[{"a": 1}]', "is a JSON array"),
        (zipped(a=CLEAN, b=CLEAN), "archive of 2 files"),
        (zipped(**{"xl/workbook.xml": ""}), "cannot be read as a workbook"),
        ("a\n1\n2\n1_0", "line 4: '1_0'"),
        ("a\n1\n2\n10²", "line 4: '10²'"),
        ("a;b\n1.5;x\n2.5;x\n3,5;x", "line 4: '3,5' .* not written as"),
        ("a\n13/01/2020\n14/01/2020\n01/15/2020", "line 4: '01/15/2020' .* not written as"),
        ("a\n2021-02-27\n2021-02-28\n2021-02-29", "line 4: '2021-02-29' .* not a date"),
        ("a\n$1\n€2", "mixes the currencies"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be unpacked"),
        (b"PK\x03\x04", "cannot be unpacked"),
        (CLEAN.encode("utf-16-le"), "not UTF-8 .* utf-16-le"),
        ("1 1:2\nno 1:3\n0 2:1\n", r"\(read as LIBSVM\), line 2: the label is 'no'"),
        ("1 1:2\n0 2:x\n", r"\(read as LIBSVM\), line 2: the value is 'x'"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_is_refused(read, content, message):
    with pytest.raises(XGBoostError, match=f"data.csv.*{message}"):
        read(content)


def test_other_kinds_of_column(read):
    content = "flag,at,land,n\nTRUE,06:00,NA,-999.0\nfalse,6:00:00 pm,FR,010\n"

    assert read(content, "not_missing=NA&missing=-999&numeric=n") == {
        "flag": [1, 0],
        "at": [0.25, 0.75],
        "land": ["NA", "FR"],
        "n": [None, 10],
    }


def test_a_look_alike_gets_a_warning(read):
    with pytest.warns(UserWarning, match=r"line 4: 'oak.' .* looks like 'Oak'"):
        read("a\nOak\nOak\noak.")


@pytest.mark.parametrize(
    ("other", "land"),
    [
        ("1,2,3,4", ["NA", "None", None, "FR"]),
        ("1,NA,3,4", [None, "None", None, "FR"]),
        ("$1,None,$3,$4", ["NA", None, None, "FR"]),
        ("2020-01,NA,None,2020-02", [None, None, None, "FR"]),
        ("1,na,3,4", ["NA", "None", None, "FR"]),
        ("NA,x,y,z", ["NA", "None", None, "FR"]),
    ],
)
def test_a_word_in_text_is_missing_only_if_numbers_use_it_so(read, other, land):
    rows = zip(["NA", "None", "#N/A", "FR"], other.split(","), strict=True)

    assert read("land,b\n" + "\n".join(map(",".join, rows)), "header=1")["land"] == land


@pytest.mark.parametrize(
    "form",
    ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B-%Y", "%YM%m", "%d.%m.%Y", "%a %d %b %Y %I:%M %p"],
)
def test_months_and_days_are_those_of_the_calendar(read, form):
    months = pd.date_range("1899-11", "2030-01", freq="7MS")

    found = read("\n".join(["a", *months.strftime(form)]))["a"]

    assert found == (months - pd.Timestamp(0)).days.tolist()


def test_every_spelling_and_format_gives_a_moment_the_same_number(read):
    moments = pd.Series(pd.to_datetime(integers(1, 200, 2**24).astype(int) * 201 - 10**9, unit="s"))
    zoned = moments.dt.tz_localize("UTC").dt.tz_convert("-05:30")
    forms = [
        moments.to_frame("a").to_csv(index=False),
        zoned.to_frame("a").to_csv(index=False),
        zoned.dt.strftime("%d %B %Y %H:%M:%S %z").to_frame("a").to_csv(index=False),
        moments.astype("datetime64[ns]").to_frame("a").to_parquet(),
    ]

    first, *others = (read(form)["a"] for form in forms)

    assert first == pytest.approx(list((moments - pd.Timestamp(0)) / pd.Timedelta(days=1)), 1e-14)
    assert others == [first] * 3


@pytest.mark.parametrize("spell", [str, '"{:,}"'.format, '{{"a": {}}}'.format])
def test_integers_keep_all_their_digits(save, spell):
    ids = 2**60 + np.arange(40) % 4
    lines = [spell(number) for number in ids.tolist()]
    matrix = isoboost.DMatrix(save("\n".join(["a"] * (lines[0][0] != "{") + lines)), ids % 2)

    model = isoboost.train({"eta": 1, "lambda": 0}, matrix, 1)

    assert_array_equal(model.inplace_predict(pd.DataFrame({"a": ids})), ids % 2)


def test_numbers_with_words_may_be_names(read):
    for names in (["4WD", "2WD"], ["1 year", "2 years", "10+ years"], ["1st", "2nd"]):
        assert read("\n".join(["a", *names])) == {"a": names}


def test_any_character_can_be_the_delimiter(read):
    assert read(CLEAN.replace(",", "§"), "delimiter=§") == EXPECTED


def test_rows_to_predict_keep_their_places(read):
    assert read(",\n1,2.5\n", "format=csv") == {0: [None, 1], 1: [None, 2.5]}
    assert read("a,b\n1,x\n,\n\n2,y\n,\n") == {"a": [1, None, 2, None], "b": ["x", None, "y", None]}
    assert read("a\n1\n\n2\n\n\n") == {"a": [1, None, 2]}
    assert read('a\nx\n""\n') == {"a": ["x", None]}
    assert read("a,y\n1,0\n,\n2,1\n,\n", "label_column=y") == {"a": [1, 2]}


BLOCK = "a,1,3\nb,2,4\nc,3,9\n"


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        (f"{BLOCK}{BLOCK}Total,12,32", 8),
        (f"{BLOCK}{BLOCK},12,32.01", 8),
        (f"{BLOCK}{BLOCK}Yhteensä,12,32", 8),
        (f"{BLOCK}{BLOCK},Total:,\n,,\nAverage,2,5.3", 8),
        (f"All,12,32\n{BLOCK}{BLOCK}", 2),
        (f"{BLOCK}North total,6,16\n{BLOCK}South total,6,16\nGrand Total,12,32", 5),
        (f"{BLOCK}Subtotal,6,16\n{BLOCK}Subtotal,6,16", 5),
    ],
)
def test_totals_are_not_trained_on(read, rows, line):
    with pytest.warns(UserWarning, match=rf"line {line}: .*total.* left out.*keep_totals=1"):
        found = read(f"name,x,y\n{rows}", "label_column=y")

    assert found == {"name": [*"abcabc"], "x": [1, 2, 3] * 2}


@pytest.mark.parametrize(
    ("rows", "query"),
    [
        (f"{BLOCK}Total,5,5\n{BLOCK}", ""),
        (f"{BLOCK}{BLOCK}Total Recall,2,2\n", ""),
        (f"{BLOCK}sum,1,1\n{BLOCK}sum,1,1\n", ""),
        (f"{BLOCK}{BLOCK}Total,12,32\n", "keep_totals=1"),
    ],
)
def test_a_row_that_only_resembles_a_total_stays(read, rows, query):
    assert len(read(f"name,x,y\n{rows}", f"label_column=y&{query}")["x"]) == rows.count("\n")


def test_a_workbook_is_read_like_the_csv_of_its_sheet(read):
    days = [
        None if d is None else datetime.date.fromordinal(719163 + d) for d in EXPECTED["planted"]
    ]
    rows = [[*EXPECTED], *zip(*{**EXPECTED, "planted": days}.values(), strict=True)]
    shares = [["Title"], [], ["a", "b", "c"], [True, 0.391, 1 / 3], [False, 0.07, "#DIV/0!"]]
    both = workbook(trees=rows, shares=shares)

    assert read(workbook(trees=rows)) == EXPECTED
    with pytest.warns(UserWarning, match=r"only the sheet 'trees' .*'shares'.*\?sheet=NAME"):
        assert read(both) == EXPECTED
    found = read(both, "sheet=shares&skip_lines=2")
    assert found == {"a": [1, 0], "b": [0.391, 0.07], "c": [1 / 3, None]}
    with pytest.raises(XGBoostError, match="no sheet 'x', but 'Sheet', 'trees'"):
        read(both, "sheet=x")


def test_json_lines_and_arrow_give_the_values_of_csv(read):
    arrow = pytest.importorskip("pyarrow")
    frame = pd.DataFrame(EXPECTED)
    dated = frame.assign(planted=["13/01/2020", "02/03/2021", None, "31/12/1969"])
    lines = dated.to_json(orient="records", lines=True)

    assert read(lines) == read(gzip.compress(lines.encode())) == EXPECTED
    for new in (arrow.ipc.new_file, arrow.ipc.new_stream):
        table, content = arrow.table(frame), io.BytesIO()
        with new(content, table.schema) as writer:
            writer.write(table)
        assert read(content.getvalue()) == EXPECTED


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda t: zipped(a=t)]
)
def test_an_expansion_past_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(streams, "_FREE_BYTES", 1 << 16)

    with pytest.raises(XGBoostError, match="over 250 times its size"):
        read(pack(b"a,b\n" + b"1,2\n" * 100_000))


def test_a_long_row_is_refused_wherever_it_is(read):
    with pytest.raises(XGBoostError, match=r"line 602: .*131072"):
        read("a,b\n" + "1,x\n" * 600 + "2," + "x" * 131_073)
    with pytest.raises(XGBoostError, match="line 602: the row is too long"):
        read("a," * 11 + "a\n" + ("x," * 11 + "x\n") * 600 + ",".join(["x" * 100_000] * 12) + "\n")


def test_a_header_is_told_from_data(read):
    assert read("5.1,3,oak\n4.9,2,ash\n") == {
        0: [np.float32(5.1), np.float32(4.9)],
        1: [3, 2],
        2: ["oak", "ash"],
    }
    assert [*read("0,1,2,y\n5,6,7,1\n")] == ["0", "1", "2", "y"]
    assert read("0,1,2\n5,6,7\n", "format=csv") == {0: [0, 5], 1: [1, 6], 2: [2, 7]}
    assert read("mass [g],b\nx,y\n") == {"mass (g)": ["x"], "b": ["y"]}


def test_parquet_gives_the_values_of_csv(read, tmp_path):
    pytest.importorskip("pyarrow")
    days = [
        None if d is None else datetime.date.fromordinal(719163 + d) for d in EXPECTED["planted"]
    ]
    frame = pd.DataFrame({**EXPECTED, "planted": days}, index=[5, 3, 9, 1])
    others = frame.astype({"tree": "category", "planted": "datetime64[ns]", "mass": "Int32"})

    assert read(frame.to_parquet()) == read(others.to_parquet()) == EXPECTED
    nested = frame.assign(tags=[[1]] * 4).to_parquet()
    assert read(nested, "ignore=tags") == EXPECTED
    with pytest.raises(XGBoostError, match=r"'tags' is of type list.*ignore=tags"):
        read(nested)
    with pytest.raises(XGBoostError, match="cannot be read as Parquet"):
        read(nested[:-20])


@pytest.mark.parametrize("kind", [isoboost.DMatrix, isoboost.QuantileDMatrix])
def test_a_path_gives_the_model_of_its_frame(tmp_path, kind):
    frame = pd.DataFrame(integers(1, (60, 4), 9) + 0.5, columns=[*"awby"])
    frame["c"] = pd.Categorical([*"pqr"] * 20)
    frame.to_csv(tmp_path / "a.csv", index=False)

    matrix = kind(f"{tmp_path}/a.csv?label_column=y&weight_column=1")

    expected = kind(frame[[*"abc"]], frame["y"], weight=frame["w"])
    assert_same_model(isoboost.train({}, matrix, 2), isoboost.train({}, expected, 2))
    assert_array_equal(kind(tmp_path / "a.csv", np.arange(60)).get_label(), np.arange(60))


@pytest.mark.filterwarnings("ignore:.*Text file input")
@pytest.mark.parametrize(
    ("content", "query"),
    [
        ("1:2 1:2 3:4\n0:3 2:0\n", "format=libsvm"),
        ("1 qid:4 1:2 3:4 # a\n0 qid:4 2:0\n2 qid:6 1:5\n", "format=libsvm&indexing_mode=1"),
        ("1,2,3\n4,,6\n", "format=csv"),
        ("1;2;3\n4;5;6\n", "format=csv&label_column=0&weight_column=2&delimiter=;"),
    ],
)
def test_a_uri_means_what_it_does_in_xgboost(save, content, query):
    xgboost = import_xgboost()
    uri = f"{save(content, 'data.txt')}?{query}"

    ours, theirs = isoboost.DMatrix(uri), xgboost.DMatrix(uri)

    assert (ours.num_row(), ours.num_col()) == (theirs.num_row(), theirs.num_col())
    for field in ("get_label", "get_weight", "get_group"):
        assert_array_equal(getattr(ours, field)(), getattr(theirs, field)())
    copy = isoboost.DMatrix(theirs.get_data(), np.arange(ours.num_row()))
    ours.set_info(label=copy.get_label(), weight=[], group=[])
    models = [isoboost.train({"min_child_weight": 0}, matrix, 1) for matrix in (ours, copy)]
    assert trees_of(models[0]) == trees_of(models[1])


def test_row_weights_become_query_weights(save):
    path = save("1:2 qid:9 1:1\n0:5 qid:3 1:2\n0:2 qid:9 1:3\n", "a.libsvm")

    assert_array_equal(isoboost.DMatrix(path).get_weight(), [5, 2])
    with pytest.raises(XGBoostError, match=r"weights 2.0 and 3.0 \(data row 2\)"):
        isoboost.DMatrix(save("1:2 qid:9 1:1\n0:3 qid:9 1:2\n"))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("colour=red", "the option 'colour'"),
        ("format=arff", "format is 'arff'"),
        ("format=csv#cache", "names a cache"),
        ("skip_lines=x", "skip_lines is 'x'"),
        ("label_column=9", "no column '9'"),
        ("label_column=tree", "line 2: 'érable' .* not a number"),
        ("label_column=height", "line 3: column 'height' must have a value"),
        ("encoding=klingon", "no known text encoding"),
    ],
)
def test_a_bad_uri_is_refused(read, query, message):
    with pytest.raises(XGBoostError, match=message):
        read(CLEAN, query)
