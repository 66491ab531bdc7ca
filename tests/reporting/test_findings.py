from dataclasses import replace

import pytest

from imbauto import Estimate, ImbAutoWarning
from imbauto.reporting.findings import compare_with_fit, describe_subgroup_differences
from imbauto.reporting.formatting import compute_class_scores, describe_worst_class
from imbauto.reporting.html import render_evaluation_html
from imbauto.reporting.terminal import format_evaluation


@pytest.fixture(scope="module")
def evaluation(model, table):
    with pytest.warns(ImbAutoWarning):
        return model.evaluate(*table, by=["a", "b"] * 200, capacity=40)


def replace_score(assessment, name, value, margin):
    score = Estimate(value, value - margin, value + margin)
    return replace(assessment, scores=assessment.scores | {name: score})


@pytest.mark.parametrize(
    ("name", "value", "expected_status"),
    [
        ("recall", 0.46, "held"),
        ("recall", 0.44, "worse"),
        ("recall", 0.56, "better"),
        ("cost", 0.56, "worse"),
    ],
)
def test_a_score_holds_within_the_interval_of_the_difference(
    evaluation, name, value, expected_status
):
    reported_scores = replace_score(evaluation.reported, name, 0.5, 0.03)
    assessment = replace_score(evaluation.assessment, name, value, 0.04)
    changed_evaluation = replace(evaluation, reported=reported_scores, assessment=assessment)
    assert compare_with_fit(changed_evaluation)[name] == expected_status


@pytest.mark.parametrize(("margin", "expected_count"), [(0.1, 1), (0.3, 0)])
def test_only_significant_subgroup_difference_is_described(evaluation, margin, expected_count):
    subgroups = {
        name: replace_score(evaluation.assessment, "specificity", value, margin)
        for name, value in (("a", 0.84), ("b", 0.33))
    }
    subgroup_findings = list(
        describe_subgroup_differences(replace(evaluation, subgroups=subgroups))
    )
    assert len(subgroup_findings) == expected_count
    assert all(
        "67% for 'b'" in finding and "16% for 'a'" in finding for finding in subgroup_findings
    )


def test_queue_scores_are_rendered(evaluation):
    assert evaluation.queue.reviewed_count == 40
    for output in render_evaluation_html(evaluation), "\n".join(format_evaluation(evaluation)):
        assert "Cases per period" in output
        assert f"{evaluation.queue.precision.low:.3f} to" in output


def test_class_scores_match_a_worked_example(evaluation):
    assessment = replace(evaluation.assessment, confusion=((9, 1, 0), (1, 4, 5), (0, 0, 5)))
    scores = compute_class_scores(assessment, "abc")
    assert [(score.recall, score.precision) for score in scores] == [
        (0.9, 0.9),
        (0.4, 0.8),
        (1, 0.5),
    ]
    description = describe_worst_class(assessment, "abc")
    assert "'b', with a recall of 40%" in description and "'c' (50%" in description
