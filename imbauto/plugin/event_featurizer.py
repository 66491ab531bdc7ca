"""The protocol of a featurizer that reads times."""

from collections.abc import Sequence
from typing import Any, Protocol

from imbauto.arrays import Floats
from imbauto.plugin.specs import Feature


class EventFeaturizer(Protocol):
    """Computes each row's features from earlier events. `events` and `rows` are `imbauto.Events`.

    A feature may depend on the events strictly before its row, and on the labels of those that
    are more than ``schema.label_delay`` before it. `imbauto.plugin_checks` tests both.
    """

    def fit(self, events: Any) -> Any:
        """Select the features. The fitted object is saved, so it must not store events or keys.

        The labels of the periods that the folds test are hidden.
        """

    def get_features(self) -> Sequence[Feature]:
        """Describe each column of the result of `transform`."""

    def summarize(self, events: Any) -> Any:
        """Return the data that `transform` needs from one history batch, such as `events`.

        The result is cached, so attaching new events does not summarize the old ones again.
        """

    def transform(self, rows: Any, summaries: Sequence[Any]) -> Floats:
        """Return an array of shape (rows, features). The batches may overlap in time."""
