"""Opens reports in Chromium, on a wide screen and on a phone's. It must be on the PATH."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn import datasets

import isoboost
from report_pages import HOSTILE


def halves(load):
    """A real table, with names that are long, or that a browser would run."""
    x, y = load(return_X_y=True, as_frame=True)
    x = x.iloc[:, :4].set_axis([*HOSTILE, "unbroken" * 30], axis=1)
    return x[::2], y[::2], x[1::2], y[1::2]


def classifier(load, labels):
    x, y, new, actual = halves(load)
    y, actual = (pd.Series(np.array(labels)[v], name=HOSTILE[1]) for v in (y.values, actual.values))
    model = isoboost.XGBClassifier(n_estimators=10).fit(x.reset_index(drop=True), y)
    return isoboost.report(model, new.reset_index(drop=True), actual)


def regressor():
    x, y, new, actual = halves(datasets.load_diabetes)
    model = isoboost.XGBRegressor(n_estimators=10, max_depth=2)
    model.fit(x, y * 1e5, eval_set=[(new, actual * 1e5)], verbose=False)
    return isoboost.report(model, new, actual * 1e5)


def ranker():
    x, y, new, actual = halves(datasets.load_diabetes)
    qid = [f"{HOSTILE[0]}{row // 7}" for row in range(len(x))]
    model = isoboost.XGBRanker(n_estimators=10).fit(x, y // 100, qid=qid)
    return isoboost.report(model, new, actual // 100, qid=qid)


REPORTS = {
    "binary": lambda: classifier(datasets.load_breast_cancer, HOSTILE[:2]),
    "multiclass": lambda: classifier(datasets.load_wine, HOSTILE),
    "regression": regressor,
    "ranking": ranker,
}


@pytest.fixture(scope="module", params=REPORTS)
def report(request):
    return REPORTS[request.param]()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own background requests go nowhere either.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file, and checks that it loads nothing else and logs no error."""
    context = browser.new_context(offline=True)
    page, path, requests, messages = context.new_page(), tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def visit(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert messages == []


def test_a_report_fits_wide_and_narrow_screens(visit, report):
    page = visit(report.html)

    assert page.title().startswith("Model report")
    assert page.locator("#verdict").inner_text().split() == report.summary.split()
    assert page.locator("script").count() == 0
    assert page.get_by_role("rowheader", name=HOSTILE[0], exact=True).last.is_visible()
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        verdict = page.locator("#verdict").bounding_box()
        assert verdict["y"] + verdict["height"] < 740
        charts = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.width, i.x])")
        assert len(charts) >= 6
        # Each is decoded, and is not shrunk so far that its text is hard to read.
        assert all(0 < 0.8 * natural < shown for natural, shown, _ in charts)
        assert (len({x for *_, x in charts}) > 1) == (width == 1280)


def test_a_notebook_shows_the_report_and_keeps_its_own_style(visit):
    page = visit(f"<!DOCTYPE html><meta charset='utf-8'><h1>Notes</h1>{regressor()._repr_html_()}")

    frame = page.frame_locator("iframe")
    assert "the baseline" in frame.locator("#verdict h2").inner_text()
    assert frame.locator("img").first.bounding_box()["height"] > 200
    assert page.locator("h1").evaluate("title => getComputedStyle(title).fontSize") == "32px"
