"""Fit each event log of the corpus with and without history, and score it on later rows."""

import time

import pandas as pd
from corpus import RESULTS_DIRECTORY, make_parser, report_results
from sklearn.metrics import average_precision_score, roc_auc_score
from splits import EVENT_LOG_OPTIONS, read_log, split_log

import imbauto

TIME_BUDGETS = {"cards": 60, "football-routs": 30, "tennis-retirements": 30}


def score_log(log: pd.DataFrame, name: str, has_history: bool) -> dict[str, object]:
    options = EVENT_LOG_OPTIONS[name] | ({} if has_history else {"entity_columns": None})
    train, later_events, test = split_log(log, name)
    model = imbauto.ImbAutoClassifier(
        TIME_BUDGETS[name], "average_precision", tracking=False, **options
    )
    start_time = time.perf_counter()
    model.fit(train.drop(columns="target"), train["target"], times="time")
    seconds = time.perf_counter() - start_time
    if has_history:
        model = model.with_history(later_events, later_events["target"])
    probabilities = model.predict_proba(test)[:, 1]
    return {
        "log": name,
        "history": has_history,
        "seconds": seconds,
        "test_rows": len(test),
        "reported": model.report_.scores["average_precision"].value,
        "average_precision": average_precision_score(test["target"], probabilities),
        "roc_auc": roc_auc_score(test["target"], probabilities),
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--without-history", action="store_true")
    arguments = parser.parse_args()
    path, has_history = RESULTS_DIRECTORY / "event_logs.csv", not arguments.without_history
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for name in EVENT_LOG_OPTIONS:
        if not any((row["log"], row["history"]) == (name, has_history) for row in rows):
            rows.append(score_log(read_log(arguments.corpus, name), name, has_history))
            report_results("event_logs", pd.DataFrame(rows).sort_values(["log", "history"]))


if __name__ == "__main__":
    main()
