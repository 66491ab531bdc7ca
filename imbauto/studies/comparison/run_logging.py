"""Log a comparison to MLflow as a parent run, with a child run for each cell."""

from dataclasses import replace

from imbauto.evaluation.trial import Trial
from imbauto.reporting.json_encoding import to_json
from imbauto.studies.comparison.cells import Cell
from imbauto.studies.comparison.result import Comparison
from imbauto.tracking.descriptions import format_code_block
from imbauto.tracking.records import (
    DESCRIPTION_TAG,
    DIGEST_TAG,
    SCORE_TAG,
    Dataset,
    RunEntries,
    sanitise_name,
)
from imbauto.tracking.run_entries import make_trial_run
from imbauto.tracking.runs import Run


def get_metric_key(metric: str, tuned: bool) -> str:
    """Return a child run's metric key, which has no prefix for a tuned score."""
    return metric if tuned else f"own_{metric}"


def log_cell(run: Run, cell: Cell, trial: Trial, dataset: Dataset, metric_key: str) -> None:
    metrics = cell.tuned | {get_metric_key(name, False): value for name, value in cell.own.items()}
    name = _format_cell_name(cell)
    child = make_trial_run(name, replace(trial, metrics=metrics), metric_key)
    entries = RunEntries.from_values(
        child.entries.params | {"dataset": cell.dataset},
        child.entries.metrics,
        child.entries.tags | {DIGEST_TAG: dataset.digest},
    )
    run.log_child_run(replace(child, name=sanitise_name(name), entries=entries, dataset=dataset))


def log_comparison(run: Run, comparison: Comparison, seed: int) -> None:
    ranks = comparison.ranks
    for cell in comparison.cells:
        if cell.candidate in ranks:
            run.update_child(_format_cell_name(cell), {"mean_rank": ranks[cell.candidate]})
    artifacts: dict[str, str | bytes] = {
        "comparison.json": to_json(comparison.to_dict()),
        "comparison.txt": repr(comparison),
    }
    if len(ranks) > 1:
        from imbauto.studies.comparison.plot import render_figure

        artifacts["critical_difference.png"] = render_figure(comparison.plot())
    # Equal sums of ranks give exactly equal means, since ranks are multiples of 0.5.
    best_names = ", ".join(ranks.index[ranks == ranks.min()])
    lines = (f"{rank:5.2f}  {name}" for name, rank in ranks.items())
    heading = f"Mean rank by {get_metric_key(comparison.metric, comparison.tuned)}; 1 is best."
    tags = {
        "imbauto.best": best_names,
        SCORE_TAG: f"best: {best_names}",
        DESCRIPTION_TAG: format_code_block(heading, *lines),
    }
    run.log(
        params={
            "metric": comparison.metric,
            "tuned": comparison.tuned,
            "datasets": len(comparison.datasets),
            "candidates": len(comparison.candidates),
            "random_state": seed,
        },
        metrics={"friedman_p": comparison.friedman_p} | ranks.add_prefix("mean_rank/").to_dict(),
        tags=tags if best_names else None,
        artifacts=artifacts,
    )


def _format_cell_name(cell: Cell) -> str:
    return f"{cell.candidate} on {cell.dataset}"
