"""The options of ``imbauto fit`` that choose the type of model and constrain it."""

from typing import Annotated, Any

from imbauto.cli.options import make_option
from imbauto.errors import ImbAutoError

MODEL_PANEL, SCORECARD_PANEL = "Model", "Scorecard"


def parse_model_options(
    model_type: Annotated[
        str | None,
        make_option(
            "--model-type TYPE", "blend (the default), compact, additive or scorecard.", MODEL_PANEL
        ),
    ] = None,
    increasing: Annotated[
        list[str] | None,
        make_option(
            "--increasing COL", "The probability never falls as COL grows. Repeatable.", MODEL_PANEL
        ),
    ] = None,
    decreasing: Annotated[
        list[str] | None,
        make_option(
            "--decreasing COL", "The probability never rises as COL grows. Repeatable.", MODEL_PANEL
        ),
    ] = None,
    base_score: Annotated[
        int | None,
        make_option(
            "--base-score N", "The score of average odds. By default, 600.", SCORECARD_PANEL
        ),
    ] = None,
    points_to_double_odds: Annotated[
        float | None, make_option("--points-to-double-odds N", "By default, 20.", SCORECARD_PANEL)
    ] = None,
    max_columns: Annotated[
        int | None, make_option("--max-columns N", "At most 12, the default.", SCORECARD_PANEL)
    ] = None,
    min_bin_fraction: Annotated[
        float | None,
        make_option(
            "--min-bin-fraction FRACTION", "Of the rows. By default, 0.02.", SCORECARD_PANEL
        ),
    ] = None,
) -> dict[str, Any]:
    """Return the corresponding parameters of `ImbAutoClassifier`, with None for those not given."""
    constraints = dict.fromkeys(increasing or (), 1)
    for name in decreasing or ():
        if constraints.setdefault(name, -1) == 1:
            raise ImbAutoError(
                f"Column {name!r} cannot be both --increasing and --decreasing; expected one "
                "direction per column."
            )
    return {
        "model_type": model_type,
        "monotone_constraints": constraints or None,
        "base_score": base_score,
        "points_to_double_odds": points_to_double_odds,
        "max_columns": max_columns,
        "min_bin_fraction": min_bin_fraction,
    }
