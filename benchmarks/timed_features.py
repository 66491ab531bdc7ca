"""Time each kind of model, and the operations on it, on a synthetic log of payments."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from timed_interfaces import MODEL_NAME, Action, Timing, time_actions, time_commands, time_requests

import imbauto

BUDGET_SECONDS = 5
NUMBER_COUNT, WORD_COUNT, VOCABULARY_SIZE = 12, 12, 5_000
HISTORY_PARAMETERS = {"entity_columns": ["customer", "terminal"], "label_delay": "7d"}
# For each kind of model: the columns that it does not get, and its parameters.
MODEL_KINDS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "blend": (["customer", "terminal", "note"], {}),
    "event history": (["note"], HISTORY_PARAMETERS),
    "text": (["customer", "terminal"], {}),
    **{
        name: (["customer", "terminal", "note"], {"model_type": name})
        for name in ("compact", "scorecard")
    },
}
SERVED_KINDS = ("blend", "event history", "text")
QUEUE_OPTIONS = "--capacity 10 --period 7d --amount-column amount"


def make_payments(row_count: int) -> pd.DataFrame:
    """Return half a year of payments. The label depends on numbers, a word and the terminal."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(row_count, NUMBER_COUNT)).round(3)
    terminals = rng.integers(row_count // 100, size=row_count)
    words = rng.zipf(1.3, (row_count, WORD_COUNT)) % VOCABULARY_SIZE
    logits = numbers[:, 0] * numbers[:, 1] + numbers[:, 2] - 5
    logits += 2.5 * (terminals % 10 == 0) + 2.5 * (words == 9).any(axis=1)
    seconds = np.sort(rng.integers(180 * 86_400, size=row_count))
    columns = {
        "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s"),
        "customer": rng.integers(row_count // 40, size=row_count),
        "terminal": terminals,
        "amount": rng.lognormal(3, 1, row_count).round(2),
        "channel": rng.choice(["shop", "web", "phone"], row_count),
        "note": [" ".join(f"word{index}" for index in row) for row in words.tolist()],
        "label": (rng.logistic(size=row_count) < logits).astype(int),
    }
    return pd.DataFrame(numbers).add_prefix("c").assign(**columns)


def time_model_kind(kind: str, row_count: int) -> Iterator[Timing]:
    """Fit on `row_count` payments, and time the operations on as many later ones."""
    unused_columns, parameters = MODEL_KINDS[kind]
    table = make_payments(2 * row_count).drop(columns=unused_columns)
    table[row_count:].to_csv("new.csv", index=False)
    y = table.pop("label")
    X_past, y_past, X_new, y_new = (
        table[:row_count],
        y[:row_count],
        table[row_count:],
        y[row_count:],
    )
    tracking = imbauto.Tracking(register=MODEL_NAME)
    model = imbauto.ImbAutoClassifier(BUDGET_SECONDS, tracking=tracking, **parameters)
    functions: dict[str, Action] = {
        "fit": lambda: model.fit(X_past, y_past, times="time"),
        "predict": lambda: model.predict(X_new),
    }
    lines, environment = {"predict": "predict model new.csv"}, {}

    if kind == "blend":
        functions |= {
            "review queue": lambda: model.build_review_queue(X_new, 10, "7d", None, "amount"),
            "detect drift": lambda: model.detect_drift(X_new),
            "recalibrate": lambda: model.with_calibration(X_new, y_new),
            "refit": lambda: model.refit_members(X_new, y_new),
        }
        lines |= {
            "review queue": f"review-queue model new.csv {QUEUE_OPTIONS}",
            "detect drift": "detect-drift model new.csv",
            "recalibrate": "recalibrate model new.csv --out recalibrated",
            "refit": "refit model new.csv --out refitted",
        }
    elif kind == "event history":
        functions |= {
            "predict": lambda: model.with_history(X_new).predict(X_new),
            "save history": lambda: model.with_history(X_new, y_new).save_history("history"),
        }
        lines["predict"] += " --history history"
        environment = {"IMBAUTO_HISTORY": "history"}
    elif kind == "compact":
        functions["export ONNX"] = lambda: model.export_onnx("model.onnx")
        lines["export ONNX"] = "export model --out model.onnx"
    elif kind == "scorecard":
        functions["export SQL"] = lambda: model.export_sql("model.sql")
        lines["export SQL"] = "export model --out model.sql"

    yield from time_actions("Python", functions)
    model.save("model")
    yield from time_commands(lines)
    if kind in SERVED_KINDS:
        yield from time_requests({"predict": X_new}, **environment)
