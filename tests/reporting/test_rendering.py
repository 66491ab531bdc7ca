import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

import imbauto
from imbauto import Estimate
from imbauto.reporting.charts import PLOT_BOTTOM, PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, make_charts
from imbauto.reporting.formatting import summarise_assessment
from imbauto.reporting.html import render_evaluation_html, render_html
from imbauto.reporting.terminal import format_evaluation, format_report


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data + " "


def render_html_and_text(report):
    html = render_html(report)
    text = "\n".join(format_report(report))
    assert not re.search(r"\bnan\b", html + text)
    return ParsedPage(html).text, text


def test_html_has_all_sections_and_no_external_resources(model):
    report = model.report_
    page = ParsedPage(render_html(report))

    (true_positives, false_negatives), (false_positives, true_negatives) = (
        report.assessment.confusion
    )
    for expected_text in (
        f"{true_positives:.0f} true positives",
        f"{false_negatives:.0f} false negatives",
        f"{false_positives:.0f} false positives",
        f"{true_negatives:.0f} true negatives",
        "Precision and recall",
        "Choosing a threshold",
        "Calibration",
        "The baseline model is lightgbm alone",
        "smote on logistic",
        f"The fit took {report.seconds['total']:.1f} s",
        report.profile.verdict,
        f"{next(iter(report.importances))} {max(report.importances.values()):.3f}",
        report.notices[0].message,
    ):
        assert expected_text in page.text
    assert not page.attributes & {"src", "href"}


def test_text_and_html_have_same_summary_and_scores(model):
    report = model.report_
    headline = summarise_assessment(report.assessment, report.data.positive).headline
    for output in render_html_and_text(report):
        assert headline in output
        assert all(
            f"{score.low:.3f} to {score.high:.3f}" in output for score in report.scores.values()
        )


def test_early_stopping_notice_is_text_and_not_a_warning(model):
    notice = imbauto.Notice("early_stopping", "Stopped after 3 trials.")
    report = replace(model.report_, notices=(notice,))
    assert all(output.count(notice.message) == 1 for output in render_html_and_text(report))
    assert f"<li>{notice.message}" not in render_html(report)


def test_terminal_output_escapes_control_characters(model, table):
    text = "\n".join(format_evaluation(model.evaluate(*table, by="site")))
    assert "\x1b" not in text
    assert r"\x1b[31m[bold]south" in text


def test_chance_level_model_is_stated_in_headline(model):
    report = model.report_
    scores = report.scores | {"roc_auc": Estimate(0.52, 0.41, 0.63)}
    chance_level_report = replace(report, assessment=replace(report.assessment, scores=scores))

    page, text = render_html_and_text(chance_level_report)
    assert text.startswith("Nothing was learned")
    assert "Nothing was learned" in page
    assert "No column was shown to matter" in page
    assert "important columns" not in text


def test_a_rule_without_scores_has_no_confusion_matrix(model):
    with pytest.warns(imbauto.ImbAutoWarning):
        report = model.with_decision(imbauto.Cost("noise", 2)).report_
    for output in render_html_and_text(report):
        assert "no scores yet" in output
        assert "Actual" not in output


def test_a_rule_that_flags_nothing_has_no_precision(model):
    for output in render_html_and_text(model.with_decision(threshold=1).report_):
        assert "its rule flags none" in output
        assert "n/a" in output


@pytest.mark.parametrize("is_minority", [True, False])
def test_single_class_evaluation_has_no_charts(model, table, is_minority):
    X, y = table
    rows = (y != "fine") == is_minority
    evaluation = model.evaluate(X[rows], y[rows], by="site")

    html = render_evaluation_html(evaluation)
    assert "only one class" in html
    assert "figure" not in ParsedPage(html).tags
    assert not re.search(r"\bnan\b", html + "".join(format_evaluation(evaluation)))


@pytest.mark.parametrize(
    ("class_count", "expected_text"), [(3, "Actual"), (14, "Most often confused with")]
)
def test_multiclass_report_shows_confusion_counts(class_count, expected_text):
    y = np.arange(20 * class_count) % class_count
    X = np.random.default_rng(0).normal(y, 0.5, (2, len(y))).T
    model = imbauto.ImbAutoClassifier(tracking=False, n_jobs=1, max_trials=1, include=["logistic"])

    page, text = render_html_and_text(model.fit(X, y).report_)
    assert expected_text in page and expected_text in text
    assert "On average over the classes" in text
    assert "nothing better than a baseline model" in page


def test_charts_mark_operating_point_at_expected_coordinates(model):
    assessment = model.with_decision(threshold=0.1).report_.assessment
    curve, thresholds, *_ = charts = make_charts(assessment)

    ((x, y),) = curve.to_pixels(curve.series[-1].points)
    assert (x - PLOT_LEFT) / (PLOT_RIGHT - PLOT_LEFT) == pytest.approx(
        assessment.scores["recall"].value, abs=1e-3
    )
    precision = assessment.scores["precision"].value
    assert (PLOT_BOTTOM - y) / (PLOT_BOTTOM - PLOT_TOP) == pytest.approx(precision, abs=1e-3)
    # The axis runs from 1% to 100%, so 10% is its middle.
    assert thresholds.to_pixels(thresholds.series[-1].points)[0][0] == (PLOT_LEFT + PLOT_RIGHT) / 2
    points = [
        point
        for chart in charts
        for series in chart.series
        for point in chart.to_pixels(series.points)
    ]
    assert all(PLOT_LEFT <= x <= PLOT_RIGHT and PLOT_TOP <= y <= PLOT_BOTTOM for x, y in points)
