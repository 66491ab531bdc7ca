"""Summarise race.py's runs: each tool's means, and paired differences with 95% intervals."""

import pandas as pd
from corpus import report_results
from entrants import IMBAUTO_TOOLS, PEERS
from race import RUNS_PATH

from imbauto.evaluation.estimates import bootstrap_statistic

METRIC_SIGNS = {"average_precision": 1, "roc_auc": 1, "gmean": 1, "log_loss": -1}
BUDGETS = {"imbauto, 1 s": 1, "imbauto, 10 s": 10, "imbauto, default": 60}


def apply_best_rule(runs: pd.DataFrame) -> pd.DataFrame:
    """Give each peer whichever of its two rules has the higher mean gmean."""
    at_prevalence = runs["gmean_at_prevalence"].fillna(runs["gmean"])
    is_better = (at_prevalence - runs["gmean"]).groupby(runs["tool"]).transform("mean") > 0
    return runs.assign(gmean=runs["gmean"].mask(is_better, at_prevalence))


def compute_means(runs: pd.DataFrame) -> pd.DataFrame:
    runs_by_tool = runs.groupby("tool")
    table = (
        runs_by_tool[["seconds", *METRIC_SIGNS, "megabytes"]]
        .mean()
        .assign(sets=runs_by_tool.size())
    )
    return table.reindex(
        [tool for tool in (*PEERS, *IMBAUTO_TOOLS) if tool in table.index]
    ).reset_index()


def compute_difference(scores: pd.DataFrame, tool: str, peer: str, sign: int) -> dict[str, object]:
    gains = sign * (scores[tool] - scores[peer]).dropna().to_numpy()
    gain = bootstrap_statistic(lambda indices: gains[indices].mean(axis=1), len(gains), 4000)
    wins = f"{(gains > 0).sum()} of {len(gains)}"
    return {"rival": peer, "lead": gain.value, "low": gain.low, "high": gain.high, "won": wins}


def compare_with_peers(runs: pd.DataFrame) -> pd.DataFrame:
    """Compare each imbauto tool with the peer that has the best mean, for each metric."""
    rows = []
    for metric, sign in METRIC_SIGNS.items():
        scores = runs.pivot(index="dataset", columns="tool", values=metric)
        peers = scores.filter(items=PEERS).dropna()
        for tool in scores.filter(items=IMBAUTO_TOOLS) if peers.size else ():
            peer = (sign * peers.mean()).idxmax()
            rows.append(
                {"tool": tool, "metric": metric, **compute_difference(scores, tool, peer, sign)}
            )
    return pd.DataFrame(rows)


def main() -> None:
    runs = apply_best_rule(pd.read_csv(RUNS_PATH))
    parts = dict(list(runs.groupby("part")))
    parts["multiclass"] = runs[~runs["binary"] & runs["part"].eq("final")]
    for name, part in parts.items():
        if len(part):
            report_results(f"race_{name}", compute_means(part))
            report_results(f"race_{name}_leads", compare_with_peers(part))
    if "one_row_ms" in runs:
        timed_runs = runs.dropna(subset="one_row_ms")
        report_results(
            "race_predicting", timed_runs[["dataset", "tool", "one_row_ms", "many_rows_seconds"]]
        )
    budgeted_runs = runs[runs["tool"].isin(BUDGETS)]
    is_within_budget = (
        budgeted_runs["seconds"] <= 1.1 * budgeted_runs["tool"].map(BUDGETS).astype(float) + 1
    )
    if len(is_within_budget):
        ratio = f"{is_within_budget.sum()} of {len(is_within_budget)}"
        print(f"\n{ratio} fits ended within the budget plus 10% plus 1 s.")


if __name__ == "__main__":
    main()
