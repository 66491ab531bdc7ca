import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics

from imbauto.evaluation.curves import compute_curves, compute_score_distribution
from imbauto.evaluation.estimates import Predictions


def make_random_predictions(seed, class_count):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(60) % class_count)
    # Small integers produce many tied scores.
    votes = rng.integers(1, 4, (60, class_count)) + np.eye(class_count)[y]
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    return Predictions(y, probabilities.argmax(1), probabilities, 1, rng.uniform(0.1, 3, 60))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_metrics_agree_with_scikit_learn(seed, class_count):
    predictions = make_random_predictions(seed, class_count)
    options = {"sample_weight": predictions.weights}
    scored_classes = [1] if class_count == 2 else range(class_count)

    def score_one_vs_rest(metric):
        return np.mean(
            [
                metric(
                    predictions.y == class_index,
                    predictions.probabilities[:, class_index],
                    **options,
                )
                for class_index in scored_classes
            ]
        )

    recalls = metrics.recall_score(predictions.y, predictions.predicted, average=None, **options)
    expected_metrics = {
        "average_precision": score_one_vs_rest(metrics.average_precision_score),
        "roc_auc": score_one_vs_rest(metrics.roc_auc_score),
        "log_loss": metrics.log_loss(predictions.y, predictions.probabilities, **options),
        "gmean": recalls.prod() ** (1 / class_count),
        "balanced_accuracy": recalls.mean(),
        "f1": metrics.f1_score(
            predictions.y,
            predictions.predicted,
            labels=list(scored_classes),
            average="macro",
            **options,
        ),
        "mcc": metrics.matthews_corrcoef(predictions.y, predictions.predicted, **options),
        "recall": recalls[1],
        "specificity": metrics.recall_score(
            predictions.y != 1, predictions.predicted != 1, **options
        ),
        "precision": metrics.precision_score(
            predictions.y == 1, predictions.predicted == 1, **options
        ),
        "negative_predictive_value": metrics.precision_score(
            predictions.y != 1, predictions.predicted != 1, **options
        ),
        "flagged": np.average(predictions.predicted == 1, weights=predictions.weights),
    }
    assert predictions.compute_metrics() == pytest.approx(expected_metrics)
    assert all(
        estimate.low <= estimate.value <= estimate.high
        for estimate in predictions.compute_estimates().values()
    )


def sample_binormal(rng, positive_count, negative_count, shift=1.5):
    y = np.repeat([1, 0], [positive_count, negative_count])
    scores = expit(rng.normal(shift * y) - 2)
    return y, (scores > 0.3).astype(int), np.column_stack([1 - scores, scores])


def test_intervals_cover_a_known_auc():
    rng, true_auc = np.random.default_rng(0), norm.cdf(1.5 / np.sqrt(2))
    draws = (Predictions(*sample_binormal(rng, 25, 200), 1, np.ones(225)) for _ in range(100))
    estimates = [draw.compute_estimates()["roc_auc"] for draw in draws]
    assert np.mean([estimate.low <= true_auc <= estimate.high for estimate in estimates]) >= 0.9
    assert np.mean([estimate.high - estimate.low for estimate in estimates]) < 0.2


def test_grouped_duplicates_do_not_narrow_interval():
    rows = sample_binormal(np.random.default_rng(0), 40, 200)
    duplicated_rows = [np.repeat(values, 9, axis=0) for values in rows]

    def compute_width(predictions):
        estimate = predictions.compute_estimates()["roc_auc"]
        return estimate.high - estimate.low

    reference_width = compute_width(Predictions(*rows, 1, np.ones(240)))
    assert (
        compute_width(Predictions(*duplicated_rows, 1, np.ones(2160), np.arange(2160) // 9))
        > 0.9 * reference_width
    )
    assert compute_width(Predictions(*duplicated_rows, 1, np.ones(2160))) < 0.5 * reference_width


def test_perfect_score_on_few_rows_has_wide_interval():
    y = np.repeat([1, 0], [5, 50])
    recall = Predictions(y, y, np.eye(2)[y], 1, np.ones(55)).compute_estimates()["recall"]
    assert recall.value == 1
    assert 0.5 < recall.low < 0.7


def test_curve_recall_matches_recall_at_each_threshold():
    predictions = make_random_predictions(0, 2)
    curves = compute_curves(compute_score_distribution(predictions), int(predictions.y.sum()))
    for threshold, recall in zip(curves.thresholds, curves.recall, strict=True):
        is_flagged = predictions.probabilities[:, 1] >= threshold
        assert recall == pytest.approx(
            metrics.recall_score(predictions.y, is_flagged, sample_weight=predictions.weights)
        )


def test_two_groups_widen_interval_and_one_group_is_ignored():
    rows = sample_binormal(np.random.default_rng(0), 60, 300)

    def compute_width(groups):
        estimate = Predictions(*rows, 1, np.ones(360), groups).compute_estimates()["roc_auc"]
        return estimate.high - estimate.low

    assert compute_width(np.zeros(360, int)) == compute_width(None)
    assert compute_width(np.arange(360) % 2) > compute_width(None)
