"""The manual's examples run, and its links and paths lead somewhere.

Each example runs by itself in an empty folder, with the names that `prelude` gives it. Of shell
commands only `isoboost` runs here: tests/installs and CI build and install.
"""

import contextlib
import gzip
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import isoboost
from locations import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
GPU_DEVICE = re.compile(r'"(auto|cuda[^"]*)"')
# What in an example shows that it needs a package.
PACKAGES = {
    "cupy": r"cupy",
    "distributed": r"dask",
    "onnxruntime": r"onnx",
    "jinja2": r"\.report\(",
    "matplotlib": r"plot_|\.report\(",
    "pandas": r"\bpd\.|\bframe,|frame\.items|as_frame",
    "pyarrow": r"parquet",
    "shap": r"import shap",
    "sklearn": r"sklearn|XGB[A-Z]",
}


def blocks(language):
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for block in FENCE.finditer(text):
            if block[1] == language:
                line = text.count("\n", 0, block.start(2))
                yield page, "\n" * line + block[2], f"{page.name}:{line + 1}"  # for tracebacks


def examples():
    """Each runs on the CPU, unless it needs CuPy. One that names a GPU also runs as written."""
    for page, code, name in blocks("python"):
        if "cupy" not in code:
            yield pytest.param(page, GPU_DEVICE.sub('"cpu"', code), id=name)
        if "cupy" in code or GPU_DEVICE.search(code):
            yield pytest.param(page, code, id=f"{name}-cuda", marks=pytest.mark.gpu)


def sessions():
    for _, code, name in blocks("sh"):
        if lines := re.findall(r"^isoboost .*", code, re.MULTILINE):
            yield pytest.param(lines, id=name)


def prelude():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 4)).round(1)
    y = (x[:, 0] + rng.normal(size=120) > 0).astype(int)
    matrix = isoboost.DMatrix(x, y)
    params = {"objective": "binary:logistic", "max_depth": 2}
    model = isoboost.train(params, matrix, 2)
    return {
        **dict.fromkeys(["isoboost", "xgb"], isoboost),
        **dict.fromkeys(["x", "X", "x_train", "x_new", "x_test", "own_X"], x),
        **dict.fromkeys(["y", "y_train", "label", "labels", "own_y"], y),
        **dict.fromkeys(["data", "matrix", "train", "dtrain", "test"], matrix),
        **dict.fromkeys(["model", "booster"], model),
        "np": np,
        "params": params,
        "x_valid": x[::-1],
        "y_valid": y,
        "score": x[:, 0],
        "weight": rng.uniform(1, 2, 120),
        "qid": np.arange(120) // 12,
        "time": np.exp(x[:, 1]),
        "event": y == 1,
        "comm": SimpleNamespace(rank=0, size=1, alltoall=list),  # one worker of MPI's
    }


def add_files(names, code):
    Path("train.libsvm").write_text("1 0:0.5 2:1\n0 1:2\n")
    Path("train.csv").write_text("1,0.5,1\n0,2,3\n")
    Path("sales.csv.gz").write_bytes(gzip.compress(b"id;price;area;note\n1;2,5;3;a\n2;4,5;6;b\n"))
    if pd := names.get("pandas"):
        names["pd"] = pd
        names["frame"] = pd.DataFrame(names["x"], columns=["price", "rating", "brand", "age"])
    if "old.json" in code:
        shutil.copy(ROOT / "tests/python/fixtures/xgboost/3.2/towns_accents.json", "old.json")
        names["frame"] = pd.DataFrame({"town": pd.Categorical(["Berlin", "Köln", "Paris", "Rome"])})
    if "parquet" in code:
        for name, rows in (("train", "x_train"), ("valid", "x_valid")):
            pd.DataFrame(names[rows]).add_prefix("f").assign(y=names["y"]).to_parquet(name)
            names[f"{name}_paths"] = [name, name]


def add_cluster(names, stack):
    """One worker within this process, which opens no port to other machines."""
    distributed, arrays = map(pytest.importorskip, ["distributed", "dask.array"])
    dask = pytest.importorskip("isoboost.dask")
    names["cluster"] = stack.enter_context(
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
    )
    names["client"] = stack.enter_context(distributed.Client(names["cluster"]))
    stack.callback(lambda: names["client"].close())  # the example may have made its own
    names["X"], names["y"] = (arrays.from_array(names[name], 60) for name in ("X", "y"))
    names["dtrain"] = dask.DaskDMatrix(names["client"], names["X"], names["y"])


@pytest.mark.parametrize(("page", "code"), list(examples()))
def test_an_example_runs(page, code, tmp_path, monkeypatch):
    assert not re.search(r"""["'][/~]""", code), "an example must keep to its own folder"
    monkeypatch.chdir(tmp_path)
    modules = {
        name: pytest.importorskip(name, reason=f"{name} is not installed")
        for name, sign in PACKAGES.items()
        if re.search(sign, code)
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(isoboost.config_context(nthread=1))
        if "sklearn" in modules:
            stack.enter_context(modules["sklearn"].config_context())
        names = {**modules, **prelude(), "__name__": __name__}  # so that warnings are errors
        add_files(names, code)
        if "distributed" in modules:
            add_cluster(names, stack)

        exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("lines", list(sessions()))
def test_commands_run(lines, tmp_path, child_environment):
    rows = "".join(f"{n % 2},{'ab'[n % 2]},{n % 3 // 2},{n % 7},q{n // 10}\n" for n in range(40))
    for name in ("data", "penguins", "new", "test", "run"):
        (tmp_path / f"{name}.csv").write_text(f"y,species,grade,bm25,query\n{rows}")
    (tmp_path / "script.py").write_text("import xgboost\n\nxgboost.install_as_xgboost\n")
    options = {"cwd": tmp_path, "env": child_environment, "capture_output": True, "text": True}

    for line in lines:
        done = subprocess.run([sys.executable, "-m", *shlex.split(line, comments=True)], **options)

        assert done.returncode == 0, f"{line}\n{done.stderr}"
        assert "warning" not in done.stderr


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub names them, for the first heading of each text."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield link


def absent_paths(page):
    paths = re.findall(r"`((?:bench|ci|docs|include|python|src|tests)/[^`\s]+)", prose_of(page))
    return [path for path in paths if not any(ROOT.glob(path))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_resolve(page):
    assert list(broken_links(page)) == []
    assert absent_paths(page) == []


def test_broken_links_and_paths_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# C and `C++`\n[a](#c-and-c) [b](a.md#d) [c](b.md) `[d](e)`\n```\n# D\n```\n")

    assert list(broken_links(page)) == ["a.md#d", "b.md"]
    page.write_text("`docs/*.md`, `ci/lane cpu` and `src/absent.h`")
    assert absent_paths(page) == ["src/absent.h"]
