"""Each kind of report in Chromium: on a desktop, on two phones and in print."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import imbauto
from imbauto.reporting.drift import render_drift_html
from imbauto.reporting.html import render_evaluation_html, render_html

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = [
    pytest.mark.skipif(BROWSER is None, reason="needs Chromium"),
    pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning"),
]

# The printed width is A4's 210 mm, less the page's margins, at 96 pixels per inch.
LAYOUTS = [("screen", 1280), ("screen", 390), ("screen", 320), ("print", 703)]
LONG_NAME = "a_long_name_without_any_space_at_which_a_browser_could_wrap_the_line"
FIND_CLIPPED_ELEMENTS = """() => [...document.querySelectorAll("html, header, section, th, td")]
    .filter(element => element.scrollWidth > element.clientWidth + 1
        || element.getBoundingClientRect().right > innerWidth + 1)
    .map(element => element.tagName + ": " + element.innerText.slice(0, 60))"""


@pytest.fixture(scope="module")
def page():
    flags = ["--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=BROWSER, args=flags, chromium_sandbox=os.geteuid() != 0
        )
        yield browser.new_page(offline=True)
        browser.close()


def render_layouts(page, html):
    """Yield the visible text in each layout, after asserting that no element is clipped."""
    page.set_content(html)
    page.evaluate("document.querySelectorAll('details').forEach(item => item.open = true)")
    for media, width in LAYOUTS:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FIND_CLIPPED_ELEMENTS) == [], width
        yield page.inner_text("body")


def fit_model(X, y, **parameters):
    options = {"tracking": False, "n_jobs": 1, "max_trials": 1, "cv": 3, "include": ["logistic"]}
    return imbauto.ImbAutoClassifier(**options, **parameters).fit(X, y)


def fit_classes(class_count, prefix):
    y = np.arange(20 * class_count) % class_count
    X = np.random.default_rng(0).normal(y, 0.7, (2, len(y))).T
    return fit_model(pd.DataFrame(X, columns=["x", LONG_NAME]), [f"{prefix}{label}" for label in y])


@pytest.fixture(scope="module")
def pages(model, table, make_imbalanced_table):
    X, y = make_imbalanced_table(600)
    X["amount"] = np.random.default_rng(0).lognormal(4, 1, 600)
    cost_model = fit_model(X, y.rename("outcome"), objective=imbauto.Cost("amount", 5))
    X_new, y_new = make_imbalanced_table(1500, seed=1)
    X_new[LONG_NAME] = [f"{LONG_NAME}{index % 25}" for index in range(1500)]
    X_new["amount"] = 60.0
    X_new.loc[X_new["shop"] == "web", "strong"] += 2
    untimed_report = replace(cost_model.report_, settings={})
    return {
        "binary": render_html(model.report_),
        "subgroups": render_evaluation_html(model.evaluate(*table, by="site")),
        "cost": render_html(untimed_report),
        "many subgroups": render_evaluation_html(
            cost_model.evaluate(
                X_new, y_new, by=["shop", "weak", LONG_NAME], baseline="strong", capacity=50
            )
        ),
        "drift": render_drift_html(cost_model.detect_drift(X_new), LONG_NAME),
        "scorecard": render_html(fit_model(X, y, model_type="scorecard").report_),
        "additive": render_html(fit_model(X, y, model_type="additive").report_),
        "nothing learned": render_html(fit_model(X[["noise"]], y).report_),
        "4 classes": render_html(fit_classes(4, LONG_NAME).report_),
        "12 classes": render_html(fit_classes(12, "class ").report_),
        "14 classes": render_html(fit_classes(14, LONG_NAME).report_),
    }


@pytest.mark.parametrize(
    ("kind", "required_phrases", "forbidden_phrases"),
    [
        ("binary", ["Operating points", "higher values raise the risk", "Against logistic"], []),
        ("subgroups", ["By subgroup: site", "Flagged", "scores held"], ["Large gap"]),
        ("cost", ["outcome = fraud", "Cost per row", "More time"], ["Choosing a threshold"]),
        ("many subgroups", ["Large gap by shop", "did not hold", "By subgroup: weak"], []),
        ("nothing learned", ["Nothing was learned"], ["Operating points", "raise the risk"]),
        ("scorecard", ["scorecard model", "Total points"], ["nothing better than a baseline"]),
        ("additive", ["additive model", "Cost against the blend"], []),
        ("4 classes", ["The worst class", "mean over classes"], ["Choosing a threshold"]),
        ("12 classes", ["The worst class", "Predicted class"], ["Choosing a threshold"]),
        ("14 classes", ["Most often confused with"], ["Predicted class"]),
    ],
)
def test_report_is_complete_and_unclipped_in_each_layout(
    page, pages, kind, required_phrases, forbidden_phrases
):
    for text in render_layouts(page, pages[kind]):
        assert "The fraction of positive rows that are flagged." in text
        assert "Brier score" in text
    assert [phrase for phrase in required_phrases if phrase not in text] == []
    assert [phrase for phrase in forbidden_phrases if phrase in text] == []


def test_drift_report_is_unclipped_in_each_layout(page, pages):
    assert all("amount" in text for text in render_layouts(page, pages["drift"]))


def test_print_expands_collapsed_sections(page, pages):
    page.set_content(pages["binary"])
    for media in "screen", "print":
        page.emulate_media(media=media)
        is_visible = page.locator("details .stack").evaluate("table => table.checkVisibility()")
        assert is_visible == (media == "print")


@pytest.mark.parametrize("kind", ["binary", "subgroups"])
def test_user_text_is_not_markup(page, pages, model, kind):
    # The Content-Security-Policy is removed, so that an unescaped script would execute.
    page.set_content(re.sub("<meta http-equiv.*", "", pages[kind]))
    assert page.locator("script, img").count() == 0
    assert model.report_.data.positive in page.title()
    expected_text = "<b>constant</b>" if kind == "binary" else "<img src=x onerror=alert(1)>"
    assert expected_text in page.inner_text("body")
