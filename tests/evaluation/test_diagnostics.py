import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from imbauto.evaluation.curves import compute_score_distribution
from imbauto.evaluation.diagnostics import compute_diagnostics
from imbauto.evaluation.estimates import Predictions


def diagnose_scores(y, scores, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    predictions = Predictions(np.array(y), None, np.c_[1 - scores, scores], 1, weights)
    return compute_diagnostics(compute_score_distribution(predictions))


def test_statistics_match_scikit_learn():
    rng = np.random.default_rng(0)
    margins, weights = rng.normal(-2, 2, 3000).round(1), rng.integers(3, size=3000) * 1.0
    y, scores = 1 * (rng.random(3000) < expit(margins / 2 - 1)), expit(margins)
    regression = LogisticRegression(C=1e9, tol=1e-8).fit(logit(scores)[:, None], y, weights)
    false_positive_rate, recall, _ = metrics.roc_curve(y, scores, sample_weight=weights)

    expected_statistics = {
        "brier": metrics.brier_score_loss(y, scores, sample_weight=weights),
        "calibration_slope": regression.coef_[0, 0],
        "observed_over_expected": (weights @ y) / (weights @ scores),
        "gini": 2 * metrics.roc_auc_score(y, scores, sample_weight=weights) - 1,
        "ks": (recall - false_positive_rate).max(),
    }
    assert diagnose_scores(y, scores, weights).statistics == pytest.approx(
        expected_statistics, rel=1e-3
    )


def test_operating_points_and_bands_match_a_worked_example():
    scores, y = np.arange(100, 0, -1) / 100, np.tile([1, 0, 0, 0, 0], 20)
    diagnostics = diagnose_scores(y, scores)

    point = diagnostics.operating_points[0]
    assert (point.threshold, point.recall, point.precision) == (0.25, 0.8, 16 / 76)
    assert [point.flagged for point in diagnostics.operating_points] == [0.76, 0.86, 0.91]
    assert [(band.rows, band.positives) for band in diagnostics.score_bands] == [(10, 2)] * 10


def test_degenerate_scores_have_no_slope():
    diagnostics = diagnose_scores([0, 0, 1], np.full(3, 0.3))
    assert np.isnan(diagnostics.statistics["calibration_slope"])
    assert len(diagnostics.score_bands) == 1
    assert diagnose_scores([0, 0], np.array([0.1, 0.2])) is None
