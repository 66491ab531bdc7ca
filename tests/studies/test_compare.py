import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import imbauto

COMMON_ARGUMENTS = {"tracking": False, "n_jobs": 1}
NAMES = ["logistic", "weighted+logistic", "naive_bayes"]


def make_dataset(seed=0, rows=300):
    is_minority = np.arange(rows) % 10 == 0
    X = np.random.default_rng(seed).normal(0.8 * is_minority, size=(3, rows)).T
    return pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(is_minority.astype(int), name="y")


@pytest.fixture(scope="module")
def comparison():
    return imbauto.compare(
        [make_dataset(seed) for seed in range(7)], NAMES, cv=3, **COMMON_ARGUMENTS
    )


def test_class_weights_improve_untuned_but_not_tuned_scores(comparison):
    assert comparison.unit == "datasets"
    assert comparison.ranks.index[0] == "weighted+logistic"
    pair = comparison.pairs.set_index(["first", "second"]).loc["weighted+logistic", "logistic"]
    assert (pair.wins, pair.p_value) == (7, 2 / 2**7)

    untuned_scores, tuned_scores = comparison.scores.mean(), comparison.by(tuned=True).scores.mean()
    assert untuned_scores["weighted+logistic"] - untuned_scores["logistic"] > 0.15
    assert abs(tuned_scores["weighted+logistic"] - tuned_scores["logistic"]) < 0.03


def test_the_lowest_log_loss_ranks_first(comparison):
    assert comparison.by("log_loss").ranks.index[-1] == "weighted+logistic"


def test_scores_are_those_of_scikit_learn_on_the_same_folds():
    X, y = make_dataset()
    cv = StratifiedKFold(4, shuffle=True, random_state=0)
    result = imbauto.compare(
        (X, y), NAMES[:2], metric="balanced_accuracy", cv=cv, **COMMON_ARGUMENTS
    )

    for name in NAMES[:2]:
        predicted_labels = cross_val_predict(imbauto.make_pipeline(name, X, y), X, y, cv=cv)
        assert result.scores.loc["dataset 1", name] == pytest.approx(
            balanced_accuracy_score(y, predicted_labels)
        )
        assert list(result.blocks[name]) == pytest.approx(
            [
                balanced_accuracy_score(y[test_rows], predicted_labels[test_rows])
                for _, test_rows in cv.split(X, y)
            ]
        )
    tuned_comparison = result.by(tuned=True)
    assert list(tuned_comparison.blocks.mean()) == pytest.approx(
        list(tuned_comparison.scores.iloc[0]), abs=0.02
    )


def test_single_dataset_is_tested_over_ten_folds():
    result = imbauto.compare(make_dataset(), NAMES[:2], **COMMON_ARGUMENTS)
    assert (result.unit, len(result.blocks)) == ("folds", 10)
    assert "p-values" in str(result)


def test_unscored_cells_report_their_reason():
    class FailingClassifier(DummyClassifier):
        def fit(self, X, y, sample_weight=None):
            raise RuntimeError("fit error")

    class SlowClassifier(DummyClassifier):
        def fit(self, X, y, sample_weight=None):
            time.sleep(60)

    requirements = imbauto.Requirements(min_minority_rows=1000)
    imbauto.register(
        imbauto.LearnerSpec(name="broken", summary="", factory=lambda _: FailingClassifier()),
        imbauto.LearnerSpec(name="slow", summary="", factory=lambda _: SlowClassifier()),
        imbauto.LearnerSpec(
            name="inapplicable",
            summary="",
            factory=lambda _: SlowClassifier(),
            requirements=requirements,
        ),
    )
    X, y = make_dataset()
    datasets = {"good": (X, y), "one class": (X, 0 * y)}
    names = ["logistic", "broken", "inapplicable", "slow"]
    with pytest.warns(imbauto.ImbAutoWarning, match="one class"):
        result = imbauto.compare(datasets, names, cv=2, fold_seconds=3, **COMMON_ARGUMENTS)

    statuses = [cell.status for cell in result.cells]
    assert statuses == ["done", "failed", "skipped", "stopped", *["skipped"] * 4]
    assert result.scores.count().sum() == 1
    assert list(result.ranks.index) == ["logistic"]
    assert all(reason in str(result) for reason in ("fit error", "3 s", "one class"))


def test_keyboard_interrupt_keeps_finished_cells():
    class InterruptingSplitter(StratifiedKFold):
        def split(self, X, y, groups=None):
            if len(X) == 200:
                raise KeyboardInterrupt
            return super().split(X, y)

    with pytest.warns(imbauto.ImbAutoWarning, match="interrupted"):
        result = imbauto.compare(
            [make_dataset(), make_dataset(rows=200)],
            ["logistic"],
            cv=InterruptingSplitter(2),
            **COMMON_ARGUMENTS,
        )
    assert [cell.status for cell in result.cells] == ["done", "stopped"]


def test_comparison_without_scores_prints_failures():
    result = imbauto.compare(make_dataset(), ["logistic(C=-1)"], **COMMON_ARGUMENTS)
    assert "failed" in str(result)
    assert result.to_dict()["ranks"] == {}
    with pytest.raises(imbauto.ImbAutoError, match="plot"):
        result.plot()


def test_files_are_read_and_checked():
    for name in "first", "second":
        X, y = make_dataset()
        X.assign(y=y, row_id=range(len(y)), answer=y).to_csv(f"{name}.csv", index=False)
    with pytest.warns(imbauto.ImbAutoWarning, match="row_id"):
        result = imbauto.compare(
            ["first.csv", "second.csv"],
            ["logistic"],
            target="y",
            drop=["answer"],
            cv=2,
            **COMMON_ARGUMENTS,
        )
    assert result.datasets == ("first", "second")
    assert (result.by("roc_auc").scores < 0.95).all(axis=None)


@pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")
def test_two_datasets_are_not_parsed_as_one_pair():
    X, y = make_dataset(rows=20)
    rows = X.to_numpy().tolist()
    for datasets, expected_count in (
        ((X, y), 1),
        ([rows, list(y)], 1),
        (((X, y), (X, y)), 2),
        ([(rows, y), (rows, y)], 2),
    ):
        result = imbauto.compare(datasets, ["naive_bayes"], cv=2, **COMMON_ARGUMENTS)
        assert len(result.datasets) == expected_count


@pytest.mark.parametrize(
    ("datasets", "arguments", "message"),
    [
        ([], {}, "no dataset"),
        (make_dataset()[0], {}, "no labels"),
        ([make_dataset(), "absent.csv"], {}, "datasets.*absent.csv"),
        (["a.csv", "./a.csv"], {}, "a.csv"),
        (make_dataset(), {"candidates": []}, "candidates"),
        (make_dataset(), {"candidates": ["logistik"]}, "logistik.*logistic"),
        (make_dataset(), {"metric": "accuracy"}, "metric.*accuracy"),
        (make_dataset(), {"positive": 7}, "positive.*7"),
    ],
)
def test_invalid_arguments_are_named_in_errors(datasets, arguments, message):
    with pytest.raises(imbauto.ImbAutoError, match=message):
        imbauto.compare(datasets, **{"candidates": NAMES} | arguments, **COMMON_ARGUMENTS)


def test_the_plot_names_each_candidate_without_pyplot(comparison, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    figure = comparison.plot()
    labels = figure.axes[0].texts
    assert [label.get_text() for label in labels] == [
        f"{name} ({rank:.2f})" for name, rank in comparison.ranks.items()
    ]
    assert not any(label.get_parse_math() for label in labels)
    figure.savefig("plot.png")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
