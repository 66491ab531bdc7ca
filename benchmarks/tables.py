"""Regenerate the tables in docs/benchmarks/ from the files in benchmarks/results/.

A page declares each table in a comment, and this script writes it up to the closing marker::

    <!-- table: boosting.csv
    rows: results.query("part == 'tune'")
    Learner = `{learner}`
    Average precision = {average_precision:.3f}
    -->
    <!-- /table -->

- A line ``HEADER = TEMPLATE`` declares a column. The template is a `str.format` string over one
  row, and a cell with a missing value is empty. Without such lines, every column is shown.
- The optional ``rows:`` line is a Python expression that selects or aggregates rows. `results` is
  the file's content: a DataFrame for CSV, the parsed object for JSON. `pd` is pandas.

The tables are committed so that they are readable without building the manual.
"""

import json
import re
from pathlib import Path
from string import Formatter
from typing import Any

import pandas as pd

REPOSITORY = Path(__file__).parents[1]
RESULTS_DIRECTORY = REPOSITORY / "benchmarks/results"
PAGES = [*sorted(REPOSITORY.glob("docs/benchmarks/*.md")), REPOSITORY / "docs/knowledge-base.md"]
TABLE_BLOCK = re.compile(
    r"(?P<marker><!-- table: (?P<file_name>\S+)(?P<declaration>.*?)-->).*?<!-- /table -->", re.S
)


def select_rows(path: Path, expression: str) -> pd.DataFrame:
    """Evaluate a ``rows:`` expression on the result file at `path`."""
    results = json.loads(path.read_bytes()) if path.suffix == ".json" else pd.read_csv(path)
    return pd.DataFrame(eval(expression, {"results": results, "pd": pd}))


def format_cell(template: str, row: dict[Any, Any]) -> str:
    """Return `template` filled from `row`, or an empty string if one of its fields is missing."""
    # `str.format` would read the dot in a column name such as "rate 0.5" as attribute access.
    parts = list(Formatter().parse(template))
    if any(pd.isna(row[field]) for _, field, _, _ in parts if field):
        return ""
    return "".join(
        text + (format(row[field], format_spec or "") if field else "")
        for text, field, format_spec, _ in parts
    ).replace("|", r"\|")


def render_table(path: Path, declaration: str) -> str:
    """Return the Markdown table that `declaration` describes for the result file at `path`."""
    expression, templates = "results", {}
    for line in declaration.strip().splitlines():
        if line.startswith("rows:"):
            expression = line.removeprefix("rows:")
        else:
            header, template = line.split(" = ", 1)
            templates[header] = template
    rows = select_rows(path, expression)
    templates = templates or {
        name[:1].upper() + name[1:].replace("_", " "): f"{{{name}}}" for name in rows
    }
    body = [
        [format_cell(template, row) for template in templates.values()]
        for row in rows.to_dict("records")
    ]
    lines = [list(templates), ["---"] * len(templates), *body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def update_tables(page_text: str, results_directory: Path = RESULTS_DIRECTORY) -> str:
    """Return `page_text` with every declared table regenerated."""

    def render_block(block: re.Match[str]) -> str:
        table = render_table(results_directory / block["file_name"], block["declaration"])
        return f"{block['marker']}\n\n{table}\n\n<!-- /table -->"

    return TABLE_BLOCK.sub(render_block, page_text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(update_tables(page.read_text("utf-8")), "utf-8")
