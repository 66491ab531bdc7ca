"""The prediction stage of naive Bayes, which does not import scikit-learn."""

from dataclasses import dataclass

import numpy as np

from imbauto.arrays import Floats, Ints, apply_softmax

MAX_MAGNITUDE = 1e100


@dataclass(frozen=True, eq=False)
class ClassDensities:
    """The class priors and per-column class-conditional distributions of naive Bayes.

    Attributes
    ----------
    means, variances : ndarray of shape (classes, numeric columns)
    log_frequencies : tuple of ndarray of shape (levels + 1, classes)
        One for each of `categorical_columns`. The last row is for missing and unseen levels.
    """

    log_priors: Floats
    numeric_columns: Ints
    means: Floats
    variances: Floats
    categorical_columns: Ints
    log_frequencies: tuple[Floats, ...]

    def predict_proba(self, X: Floats) -> Floats:
        numeric_values = X[:, self.numeric_columns].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        # Expanding the square gives matrix products; centring keeps its terms from cancelling.
        centre = self.means.mean(axis=0)
        means, deviations = self.means - centre, np.nan_to_num(numeric_values - centre)
        deviances = (
            np.square(deviations) @ (1 / self.variances).T
            - 2 * deviations @ (means / self.variances).T
            + ~np.isnan(numeric_values)
            @ (np.square(means) / self.variances + np.log(self.variances)).T
        )
        scores = self.log_priors - deviances / 2
        for column, table in zip(self.categorical_columns, self.log_frequencies, strict=True):
            scores += table[np.fmin(X[:, column], len(table) - 1).astype(np.intp)]
        return apply_softmax(scores)
