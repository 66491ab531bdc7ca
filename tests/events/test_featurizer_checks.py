"""The conformance checks reject a featurizer that reads the future."""

import numpy as np
import pytest

import imbauto


class EarlierEvents:
    """Counts earlier rows not labelled 0. A negative `margin` admits those at the boundary."""

    def __init__(self, margin, has_delay):
        self.margin, self.has_delay = margin, has_delay

    def fit(self, events):
        return self

    def get_features(self):
        return [imbauto.Feature("earlier events", ("time",))]

    def summarize(self, events):
        return events.times[events.labels != 0]

    def transform(self, rows, summaries):
        cutoffs = rows.times - self.has_delay * rows.schema.label_delay - self.margin
        return np.searchsorted(np.sort(np.concatenate(summaries)), cutoffs)[:, None]


def run_causality_check(margin, has_delay, reads_labels):
    spec = imbauto.FeaturizerSpec(
        name="earlier_events",
        summary="",
        factory=lambda context: EarlierEvents(margin, has_delay),
        column_types=("entity",),
        reads_labels=reads_labels,
        reads_times=True,
    )
    (check,) = [check for check in imbauto.plugin_checks(spec) if check.name == "causality"]
    check()


@pytest.mark.parametrize(
    ("margin", "has_delay", "reads_labels"),
    [(-0.5, False, False), (0, False, True), (-0.5, True, True)],
)
def test_causality_check_reports_leakage_cause(margin, has_delay, reads_labels):
    run_causality_check(0, True, reads_labels)
    cause = "label_delay" if reads_labels else "an event"
    with pytest.raises(AssertionError, match=f"earlier events.*{cause}"):
        run_causality_check(margin, has_delay, reads_labels)
