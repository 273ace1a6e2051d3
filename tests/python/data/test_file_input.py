"""Files as people save them give the clean file's values, or a message that names the cause."""

import bz2
import datetime
import gzip
import lzma
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import isoboost
from isoboost._io import delimited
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
pytestmark = pytest.mark.filterwarnings("ignore:.*looks like '007'")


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
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank-rows": "\n" + CLEAN.replace("\n", "\n\n ,,,,\n  \n"),
    "padding": CLEAN.replace(",", " , ").replace("oak", "oak\0\0"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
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
        CLEAN, a=("-20.25", "\u221220.25"), b=("0.125", "12.5%"), c=("1.5", "15E-1")
    ),
    "money": swap(CLEAN, a=("-20.25", "($20.25)"), b=("1.5", "$1.50"), c=("1250", "1250 €")),
    "day-first": swap(CLEAN, a=("2020-01-13", "13/01/2020"), b=("2021-03-02", "2/3/2021")),
    "month-first": swap(CLEAN, a=("2020-01-13", "1/13/20"), b=("2021-03-02", "3/2/21")),
    "dotted-dates": swap(CLEAN, a=("2021-03-02", "02.03.2021")),
    "month-names": swap(CLEAN, a=("2020-01-13", "13-Jan-20"), b=("2021-03-02", '"March 2, 2021"')),
    "times": swap(CLEAN, a=("01-13", "01-13T05:30:00+05:30"), b=("03-02", "03-02 12:00 AM")),
}
WARNED = {
    "title": ("Trees of 2024\n\n" + CLEAN, "header seems to be line 3"),
    "padded-title": ("Rows,4,,,\nBy,me,,,\n" + CLEAN, "header seems to be line 3"),
    "groups": ("kind,size,size,more,more\n" + CLEAN, "header seems to be line 2"),
    "windows": (CLEAN.encode("cp1252"), "line 2: .* read as Windows-1252.*encoding=NAME"),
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


def test_batches_agree_on_a_columns_kind(read, monkeypatch):
    monkeypatch.setattr(delimited, "_CELLS_IN_BATCH", 5)

    assert read(CLEAN) == read(SAME["thousands"]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        ("a;b\n1.234;x\n5.678;y", "line 2: '1.234' .* decimal mark", "decimal=,", [1234, 5678]),
        ('a,b\n"1,250",x\n7,y', "line 2: '1,250' .* decimal mark", "decimal=,", [1.25, 7]),
        ('a,b\n1.250,"1,2"', "line 2: '1.250' .* decimal mark", "decimal=.&categorical=b", [1.25]),
        ("a\n1/2/1970\n3/2/1970", "line 2: '1/2/1970' .* several dates", "dates=mdy", [1, 60]),
        ("a\n24-01-13", "line 2: '24-01-13' .* several dates", "dates=ymd", [19735]),
        ("a\n1\n2\n\ntwo\n3", "line 5: 'two' .* not a number", "missing=two", [1, 2, None, 3]),
        ("a\n1\n2\n3+", r"line 4: '3\+'", "categorical=a", ["1", "2", "3+"]),
        ("a,2020,2021\nx,1.5,2\ny,3,4", "may be a header", "header=1", ["x", "y"]),
        ("By,me\na,b\n1,2\n3,4\n5,6", "line 2: 'a'", "skip_lines=1", [1, 3, 5]),
        ("a\nждя\nЃ".encode("cp1251"), "line 2: .*not UTF-8", "encoding=cp1251", ["ждя", "Ѓ"]),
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
        ("a,b\n1,2\n3\n4,5\n6,7", "line 3: .* has 1 fields, but the header has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9", "line 3: .* has 3 fields.* in quotes"),
        ('a,b\n1,"two\nlines"\n3,"x\n4,y\n', "line 4: a quoted field does not end"),
        ("a,a\n1,2", "two columns named 'a'"),
        ("a\n1\n2\ninf", "line 4: 'inf'"),
        ("a\n1\n1e39", "line 3: .* beyond float32"),
        ("a\n1\n2\n1_0", "line 4: '1_0'"),
        ("a\n1\n2\n10²", "line 4: '10²'"),
        ("a;b\n1.5;x\n2.5;x\n3,5;x", "line 4: '3,5' .* not written as"),
        ("a\n13/01/2020\n14/01/2020\n01/15/2020", "line 4: '01/15/2020' .* not written as"),
        ("a\n2021-02-27\n2021-02-28\n2021-02-29", "line 4: '2021-02-29' .* not a date"),
        ("a\n$1\n€2", "mixes the currencies"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be unpacked"),
        (b"PK\x03\x04", "workbook"),
        (CLEAN.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        ("1 1:2\nno 1:3\n0 2:1\n", r"\(read as LIBSVM\), line 2: the label is 'no'"),
        ("1 1:2\n0 2:x\n", r"\(read as LIBSVM\), line 2: the value is 'x'"),
    ],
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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nOak\nOak\noak.", "line 4: 'oak.' .* looks like 'Oak'"),
        ("a,b\nx,1\nTotal,1", "line 3: 'Total' looks like a total"),
        ("a\n" + "\n".join(f"{n} kg" for n in range(11)), "have units"),
    ],
)
def test_a_doubtful_column_gets_a_warning(read, content, message):
    with pytest.warns(UserWarning, match=message):
        read(content)


def test_a_label_that_sums_the_others_gets_a_warning(read):
    with pytest.warns(UserWarning, match="line 7: column 'y' has the sum of the rows above"):
        read("x,y\n1,3\n1,4\n2,-1\n2,5\n3,9\n,20\n", "label_column=y")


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
