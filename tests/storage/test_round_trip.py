import datetime
import enum
import json
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from imblearn.ensemble import BalancedRandomForestClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble, neighbors, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import imbauto
from imbauto.data.preparation import prepare_task
from imbauto.pipelines.builder import build_estimator, make_context
from imbauto.pipelines.candidate import Candidate
from imbauto.plugin.specs import StepSpec
from imbauto.reporting.json_encoding import to_json
from imbauto.storage.archive import pack_model, unpack_model
from imbauto.storage.array_buffers import ArrayReader, ArrayWriter
from imbauto.storage.codec import Decoder, Encoder
from imbauto.storage.trust import TypeAllowlist


class Grade(enum.Enum):
    LOW = 1
    HIGH = 2


def round_trip_file(value):
    packed_model = pack_model((value,))
    Path("file").write_bytes(packed_model.content)
    return unpack_model(Path("file"), tuple)[0]


def round_trip_codec(value):
    arrays = ArrayWriter()
    encoder = Encoder(TypeAllowlist(), arrays)
    document = json.loads(json.dumps(encoder.encode(value)))
    decoder = Decoder(TypeAllowlist(), ArrayReader(*arrays.buffers), encoder.skops_objects, {})
    return decoder.decode(document)


def test_loaded_model_equals_the_saved_model(model, make_imbalanced_table):
    X, _ = make_imbalanced_table(seed=1)
    model.save("model")
    loaded_model = imbauto.load("model")
    pd.testing.assert_frame_equal(
        loaded_model.predict_table(X, explain=2),
        model.predict_table(X, explain=2),
        check_exact=True,
    )
    assert to_json(loaded_model.report_) == to_json(model.report_)
    restored_params = loaded_model.get_params()
    assert restored_params == model.get_params() | {"positive": "fraud", "tracking": True}
    recall = imbauto.MinRecall(0.8)
    assert (
        loaded_model.with_decision(recall).fitted_.decision
        == model.with_decision(recall).fitted_.decision
    )


@pytest.mark.parametrize("objective", [imbauto.Cost(5, 2), imbauto.MaxFlagged(0.1), "f1"])
def test_decision_is_restored(model, objective):
    model.with_decision(objective).save("model")
    assert imbauto.load("model").objective == objective


def test_loaded_model_continues_its_search(model, make_imbalanced_table):
    model.save("model")
    loaded_model = imbauto.load("model").set_params(warm_start=True, tracking=False, max_trials=3)
    loaded_model.set_params(include=["spline_logistic"]).fit(*make_imbalanced_table())
    names = [trial.name for trial in loaded_model.report_.trials]
    assert names[:3] == [*model.include, "spline_logistic"]
    assert loaded_model.report_.trials[0].seconds == model.report_.trials[0].seconds


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [-1, 1],
        [0.5, 1.5],
        ["é", "<b>"],
        [0, "other"],
        [b"no", b"yes"],
        [Decimal("1.10"), Decimal(2)],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        list(pd.to_datetime(["2020-01-01", "2021-01-01"])),
        list(pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True)),
        list(pd.interval_range(0, 2)),
        list(pd.period_range("2020", periods=2, freq="M")),
        [("a", 1), ("b", 2)],
        list(Grade),
    ],
    ids=str,
)
def test_labels_keep_their_type(model, labels):
    classes = pd.Series(labels).to_numpy()
    loaded_classes = round_trip_file(replace(model.fitted_, classes=classes)).classes
    assert loaded_classes.dtype == classes.dtype
    assert [(type(label), label) for label in loaded_classes] == [
        (type(expected_label), expected_label) for expected_label in classes
    ]


FAST_CANDIDATES = {
    "moea": "moea(population=4,generations=1)",
    "moea_ensemble": "moea_ensemble(searches=2,population=4,generations=1)",
}


def list_built_in_candidates():
    for name, spec in imbauto.load_catalog().specs(StepSpec).items():
        is_final_step = spec.kind == "learner" or not getattr(spec, "takes_learner", True)
        yield name if is_final_step else f"{FAST_CANDIDATES.get(name, name)}+logistic"


@pytest.mark.parametrize("name", list(list_built_in_candidates()))
def test_every_built_in_technique_round_trips(name, make_imbalanced_table):
    X, y = make_imbalanced_table(150, level=-2.2)
    _, task = prepare_task(X[["shop"]] if name.startswith("smoten+") else X, y)
    estimator = build_estimator(
        Candidate.parse(name), imbauto.load_catalog(), make_context(task, seed=0)
    )
    expected_output = estimator.fit(task.X, task.y).predict_proba(task.X)
    assert pack_model(estimator).notices == ()
    np.testing.assert_array_equal(round_trip_file(estimator).predict_proba(task.X), expected_output)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        neighbors.KNeighborsClassifier(),
        CalibratedClassifierCV(svm.SVC(), ensemble=False),
        MLPClassifier(4, max_iter=5),
        SGDClassifier(loss="log_loss"),
        BalancedRandomForestClassifier(3),
        LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
        make_pipeline(
            SelectKBest(k=2),
            preprocessing.FunctionTransformer(np.tanh),
            preprocessing.SplineTransformer(),
            preprocessing.KBinsDiscretizer(),
            LogisticRegression(),
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_library_estimators_round_trip(estimator):
    X = np.random.default_rng(0).normal(size=(80, 3))
    expected_output = estimator.fit(X, X[:, 0] > 0.5).predict_proba(X)
    np.testing.assert_array_equal(round_trip_file(estimator).predict_proba(X), expected_output)


keys = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.dates()
values = st.recursive(
    keys | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, database=None)
@given(values)
def test_builtin_values_round_trip_exactly(value):
    assert repr(round_trip_codec(value)) == repr(value)


@settings(derandomize=True, deadline=None, database=None)
@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_round_trip_exactly(array):
    original_arrays = [np.zeros(3, bool), array, array.T, array[..., None]]
    for original_value, loaded_value in zip(
        original_arrays, round_trip_codec(original_arrays), strict=True
    ):
        assert (loaded_value.dtype, loaded_value.shape) == (
            original_value.dtype,
            original_value.shape,
        )
        assert loaded_value.tobytes() == original_value.tobytes()
        assert loaded_value.flags.writeable and loaded_value.flags.aligned
