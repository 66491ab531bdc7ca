"""The arguments and options that commands share. Use each as a parameter's annotation."""

from pathlib import Path
from typing import Annotated, Any

import typer

READING_PANEL = "Reading the data"
DECISION_PANEL = "Decision"
SEARCH_PANEL = "Search"
TRACKING_PANEL = "MLflow"


def make_option(usage: str, help_text: str, panel: str | None = None, **kwargs: Any) -> Any:
    """Declare an option. `usage` is its flag and, after a space, its metavar."""
    flag, _, metavar = usage.partition(" ")
    return typer.Option(
        flag, metavar=metavar or None, help=help_text, rich_help_panel=panel, **kwargs
    )


Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A table: a file, - for stdin, or openml:<id>.")
]
Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, or a models:/ or runs:/ URI.")
]
ModelOut = Annotated[Path, make_option("--out MODEL", "The output model file.")]
Target = Annotated[str | None, make_option("--target COL", "The label column.")]
TableOut = Annotated[Path, make_option("--out FILE", "The output file; - is stdout.")]
Keep = Annotated[
    list[str] | None, make_option("--keep COL", "An input column to copy. Repeatable.")
]
Json = Annotated[bool, make_option("--json", "Print the result as JSON.")]
Seed = Annotated[int, make_option("--seed N", "The random seed.", min=0)]
ReportFile = Annotated[Path | None, make_option("--report FILE", "Also write an HTML report.")]

Drop = Annotated[
    list[str] | None, make_option("--drop COL", "Exclude a column. Repeatable.", READING_PANEL)
]
Positive = Annotated[
    str | None,
    make_option("--positive LABEL", "Positive class. By default, the rarest.", READING_PANEL),
]
Encoding = Annotated[
    str | None,
    make_option("--encoding NAME", "A text file's encoding, such as cp1250.", READING_PANEL),
]
Sheet = Annotated[
    str | None, make_option("--sheet NAME", "The sheet of a workbook.", READING_PANEL)
]
Groups = Annotated[
    str | None,
    make_option("--groups COL", "The group id column, such as a patient id.", READING_PANEL),
]
Times = Annotated[
    str | None,
    make_option("--times COL", "Validate each row with earlier rows only.", READING_PANEL),
]
NoGroups = Annotated[
    bool, make_option("--no-groups", "Do not infer groups from repeated entities.", READING_PANEL)
]
NoTimes = Annotated[
    bool, make_option("--no-times", "Do not infer a time order from a date column.", READING_PANEL)
]
ColumnTypes = Annotated[
    list[str] | None,
    make_option(
        "--column-type NAME=TYPE",
        "Declare a column as number, category, ordinal, text, date or ignore. Repeatable.",
        READING_PANEL,
    ),
]
TextModel = Annotated[
    str | None,
    make_option(
        "--text-model NAME", "Also embed text with this sentence-transformers model.", READING_PANEL
    ),
]
Weights = Annotated[str | None, make_option("--weights COL", "Each row's weight.", READING_PANEL)]

ObjectiveName = Annotated[
    str | None,
    make_option(
        "--objective NAME",
        "gmean, balanced_accuracy, f1, mcc, average_precision, roc_auc or log_loss.",
        DECISION_PANEL,
    ),
]
MissCost = Annotated[
    str | None,
    make_option("--miss-cost N|COL", "False-negative cost, or its column.", DECISION_PANEL),
]
FalseAlarmCost = Annotated[
    float | None,
    make_option("--false-alarm-cost N", "False-positive cost. By default, 1.", DECISION_PANEL),
]
MinRecall = Annotated[
    float | None, make_option("--min-recall FRACTION", "The minimum recall.", DECISION_PANEL)
]
MinPrecision = Annotated[
    float | None, make_option("--min-precision FRACTION", "The minimum precision.", DECISION_PANEL)
]
MaxFlagged = Annotated[
    float | None,
    make_option("--max-flagged FRACTION", "The maximum positive rate.", DECISION_PANEL),
]
Threshold = Annotated[
    float | None, make_option("--threshold P", "Flag rows with probability >= P.", DECISION_PANEL)
]
Prevalence = Annotated[
    float | None,
    make_option("--prevalence FRACTION", "The prevalence in deployment.", DECISION_PANEL),
]

TimeBudget = Annotated[
    float,
    make_option("--time-budget S", "The upper limit on the fit time, in seconds.", SEARCH_PANEL),
]
Jobs = Annotated[int, make_option("--jobs N", "Cores to use; -1 is all of them.", SEARCH_PANEL)]
Folds = Annotated[
    int | None,
    make_option("--folds N", "By default, set by the minority count.", SEARCH_PANEL, min=2),
]
Scheduler = Annotated[
    str | None,
    make_option("--scheduler ADDRESS", "Run the trials on a Dask cluster.", SEARCH_PANEL),
]
KnowledgeBases = Annotated[
    list[str] | None,
    make_option(
        "--knowledge-base DIR",
        "Recommend from this knowledge base; 'shipped' is the built-in one. Repeatable.",
        SEARCH_PANEL,
    ),
]

NoTracking = Annotated[bool, make_option("--no-tracking", "Log nothing.", TRACKING_PANEL)]
Experiment = Annotated[
    str | None, make_option("--experiment NAME", "The experiment to log in.", TRACKING_PANEL)
]
RunName = Annotated[
    str | None, make_option("--run-name NAME", "A name for the run.", TRACKING_PANEL)
]
Register = Annotated[
    str | None,
    make_option("--register NAME", "Add the model to the model registry.", TRACKING_PANEL),
]
Alias = Annotated[
    str | None, make_option("--alias NAME", "An alias for the registered version.", TRACKING_PANEL)
]

StrictPlugins = Annotated[
    bool, make_option("--strict-plugins", "Fail on a plugin error, like IMBAUTO_STRICT_PLUGINS=1.")
]

QUEUE_PANEL = "Review queue"
Period = Annotated[
    str | None,
    make_option("--period TIME", "Such as 1d or 7d. By default, the table.", QUEUE_PANEL),
]
CaseEntity = Annotated[
    str | None, make_option("--entity-column COL", "One case per value and period.", QUEUE_PANEL)
]
AmountColumn = Annotated[
    str | None, make_option("--amount-column COL", "Rank by probability times this.", QUEUE_PANEL)
]
PeriodTimes = Annotated[
    str | None, make_option("--times COL", "By default, the model's time column.", QUEUE_PANEL)
]
