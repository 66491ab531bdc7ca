"""Groups of shared options, each of which a command receives as one argument."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Annotated, Any

from imbauto.cli import options
from imbauto.cli.inputs import configure_tracking
from imbauto.errors import ImbAutoError
from imbauto.evaluation import objectives
from imbauto.evaluation.objectives import Objective
from imbauto.tracking.config import Tracking

type Command = Callable[..., None]


def expand_option_groups(command: Command) -> Command:
    """Replace each parameter of type `Annotated[T, parser]` by the options of `parser`."""
    parsers = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if inspect.isfunction(parser := parameter.annotation.__metadata__[0]):
            parsers[name] = parser, inspect.signature(parser).parameters
            parameters += parsers[name][1].values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        results = {
            name: parser(**{member: arguments.pop(member) for member in members})
            for name, (parser, members) in parsers.items()
        }
        command(**arguments, **results)

    parameters = [item.replace(kind=item.KEYWORD_ONLY) for item in parameters]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    run_command.__annotations__ = {item.name: item.annotation for item in parameters}
    return run_command


def parse_objective_options(
    objective_name: options.ObjectiveName = None,
    miss_cost: options.MissCost = None,
    false_alarm_cost: options.FalseAlarmCost = None,
    min_recall: options.MinRecall = None,
    min_precision: options.MinPrecision = None,
    max_flagged: options.MaxFlagged = None,
    threshold: options.Threshold = None,
) -> Objective | None:
    """Return the objective that the options specify, or None."""
    if false_alarm_cost is not None and miss_cost is None:
        raise ImbAutoError(
            f"--false-alarm-cost {false_alarm_cost:g} requires --miss-cost; got none."
        )
    factories: dict[str, tuple[Any, Callable[[Any], Objective]]] = {
        "--objective": (objective_name, objectives.check_objective),
        "--miss-cost": (miss_cost, partial(_make_cost, false_alarm_cost=false_alarm_cost)),
        "--min-recall": (min_recall, objectives.MinRecall),
        "--min-precision": (min_precision, objectives.MinPrecision),
        "--max-flagged": (max_flagged, objectives.MaxFlagged),
        "--threshold": (threshold, objectives.Threshold),
    }
    selected_objectives = {
        flag: factory(value) for flag, (value, factory) in factories.items() if value is not None
    }
    if len(selected_objectives) > 1:
        raise ImbAutoError(f"Expected one objective; got {' and '.join(selected_objectives)}.")
    return next(iter(selected_objectives.values()), None)


def parse_structure_options(
    groups: options.Groups = None,
    no_groups: options.NoGroups = False,
    times: options.Times = None,
    no_times: options.NoTimes = False,
) -> dict[str, Any]:
    """Return the `groups` and `times` arguments, in which False disables inference."""
    arguments: dict[str, Any] = {}
    for name, column, is_disabled in ("groups", groups, no_groups), ("times", times, no_times):
        if is_disabled and column is not None:
            raise ImbAutoError(
                f"--no-{name} conflicts with --{name} {column}; expected only one of the two "
                "options."
            )
        arguments[name] = False if is_disabled else column
    return arguments


def parse_tracking_options(
    no_tracking: options.NoTracking = False,
    experiment: options.Experiment = None,
    run_name: options.RunName = None,
) -> Tracking | bool:
    return configure_tracking(not no_tracking, experiment=experiment, run_name=run_name)


def _make_cost(text: str, false_alarm_cost: float | None) -> Objective:
    miss_cost: float | str = text  # A column name, unless it parses as a number.
    with suppress(ValueError):
        miss_cost = float(text)
    return objectives.Cost(miss_cost, 1.0 if false_alarm_cost is None else false_alarm_cost)


ObjectiveGroup = Annotated[Objective | None, parse_objective_options]
StructureGroup = Annotated[dict[str, Any], parse_structure_options]
TrackingGroup = Annotated[Tracking | bool, parse_tracking_options]
