"""Conditioning a prediction on finished trials, and selecting the next candidate."""

import numpy as np
import pytest

from imbauto.recommender.ranker import ScorePrediction, select_next_candidate
from imbauto.studies.registry.cross_validation import simulate_search

LINEAR, TREE, OTHER_LINEAR, OTHER_TREE = range(4)
ALLOWED = np.ones(4, bool)


@pytest.fixture(scope="module")
def prediction():
    """The two linear candidates gain or lose together, and so do the two trees."""
    rng = np.random.default_rng(0)
    scores = np.array([0.80, 0.799, 0.79, 0.79])
    residuals = np.tile(rng.normal(0, 0.03, (400, 2)), 2) + rng.normal(0, 0.01, (400, 4))
    probabilities = np.full(400, 1 / 400)
    return ScorePrediction(scores, scores + residuals, probabilities, probabilities, True)


def test_first_selections_are_the_best_and_its_complement(prediction):
    assert select_next_candidate(prediction, ALLOWED, []) == LINEAR
    assert select_next_candidate(prediction, ALLOWED, [LINEAR]) == TREE


@pytest.mark.parametrize("offset", [0, -3])
@pytest.mark.parametrize(
    ("difference", "expected_index"),
    [(0.01, OTHER_TREE), (2, OTHER_TREE), (-0.01, OTHER_LINEAR), (-2, OTHER_LINEAR)],
)
def test_selection_follows_the_better_trial(prediction, offset, difference, expected_index):
    observed_scores = {LINEAR: offset, TREE: offset + difference}
    posterior = prediction.condition(observed_scores)
    assert posterior.scores[[LINEAR, TREE]] == pytest.approx([offset, offset + difference])
    assert select_next_candidate(posterior, ALLOWED, observed_scores) == expected_index


def test_spread_follows_the_observed_errors(prediction):
    def compute_spread(error):
        scores = prediction.scores + error * np.array([1, -1, -1, 0])
        return prediction.condition(dict(enumerate(scores[:3]))).scenarios[:, OTHER_TREE].std()

    assert compute_spread(0.1) > 3 * compute_spread(0.001)


def test_selection_divides_by_cost(prediction):
    costs = np.array([1, 10, 1, 1])
    assert select_next_candidate(prediction, ALLOWED, [LINEAR], costs) == OTHER_TREE


def test_non_finite_score_is_ignored(prediction):
    posterior = prediction.condition({LINEAR: 0.7, TREE: np.nan})
    assert posterior.scores == pytest.approx(prediction.scores - 0.1)


def test_selection_needs_an_untried_candidate(prediction):
    with pytest.raises(ValueError, match="tried_indices"):
        select_next_candidate(prediction, ALLOWED, range(4))


@pytest.mark.parametrize(
    ("scores", "expected_index"),
    [([0.8, 0.9, 1.0, 0.1], OTHER_TREE), ([0.9, 0.8, 0.1, 1.0], OTHER_LINEAR)],
)
def test_simulated_search_sees_only_finished_trials(prediction, scores, expected_index):
    order = simulate_search(prediction, np.array(scores), ALLOWED, 3)
    assert order == [LINEAR, TREE, expected_index]
