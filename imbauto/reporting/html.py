"""Self-contained HTML pages for a fit or an evaluation, without scripts or external resources."""

__lazy_modules__ = ["imbauto.model.evaluation"]

import inspect
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from imbauto.evaluation.report import Report
from imbauto.model.evaluation import Evaluation
from imbauto.notices import INFORMATION_KINDS
from imbauto.reporting import baseline, findings, formatting, tables, terms
from imbauto.reporting.charts import make_charts
from imbauto.reporting.gains import (
    compute_baseline_gains,
    compute_linear_gains,
    compute_treatment_gains,
)

# The headline and the note under the trials already state these notices.
INLINE_NOTICE_KINDS = ("nothing_learned", *INFORMATION_KINDS)
# The measures that can be read as a fraction of a class's rows.
MEASURE_DESCRIPTIONS = {
    "N3": "Nearest row is of another class",
    "wCM": "Outvoted by their neighbours",
    "N1": "On the border with another class",
    "L2": "Misclassified by a linear boundary",
    "F3": "Not separated by the best column",
}


def render_html(report: Report) -> str:
    """Return the report of a fit as a page of HTML."""
    return render_template(
        "report.html",
        report=report,
        assessment=report.assessment,
        classes=report.data.classes,
        positive=report.data.positive,
        target=report.data.target,
        source=report.data.source,
        created=report.created,
        model=report.describe_model(),
        notices=[notice for notice in report.notices if notice.kind not in INLINE_NOTICE_KINDS],
        gains=compute_baseline_gains(report),
        linear_gains=compute_linear_gains(report),
        treatments=compute_treatment_gains(report),
        trials=report.ranked_trials(),
        measure_descriptions=MEASURE_DESCRIPTIONS,
    )


def render_evaluation_html(evaluation: Evaluation) -> str:
    """Return the scores on new labelled rows as a page of HTML."""
    return render_template("evaluation.html", evaluation=evaluation, **vars(evaluation))


def render_template(template: str, **values: object) -> str:
    return _get_environment().get_template(template).render(values)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("imbauto.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= dict(inspect.getmembers(formatting, inspect.isfunction))
    environment.globals |= {
        "findings": findings,
        "formatting": formatting,
        "make_charts": make_charts,
        "tables": tables,
        "terms": terms,
    }
    environment.globals["baselines"] = baseline
    return environment
