"""SQL expressions as a graph, and their layout as a chain of subqueries.

A SELECT cannot reuse its own columns, so a term with several uses is computed in an earlier step.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from string import Formatter

SOURCE_ALIAS = "source"


@dataclass(frozen=True, eq=False)
class Term:
    """A `str.format` template and its operands. A string operand is a literal or a table's column.

    A term that has a table's column as an operand must be `is_stored`, because only the first
    step can read the table.
    """

    template: str
    operands: tuple["Term | str", ...]
    is_stored: bool = False


@dataclass(eq=False)
class _StepColumn:
    """A stored term: the step that computes it, and the last step that reads it."""

    name: str
    sql: str
    step: int
    last_use: int = 0


def make_term(template: str, *operands: Term | str) -> Term:
    return Term(template, operands)


def escape_template(sql: str) -> str:
    return sql.replace("{", "{{").replace("}", "}}")


def render_select(outputs: Mapping[str, Term], table: str, barrier: str, comment: str) -> str:
    """Return one SELECT of `outputs`, which are keyed by quoted name, from the quoted `table`."""
    layout = _Layout(Counter(_iterate_uses(outputs.values(), set())))
    rendered_terms = {name: layout.render(term) for name, term in outputs.items()}
    step_count = max(column.step for column in layout.columns.values())
    for _, dependencies in rendered_terms.values():
        _record_use(dependencies, step_count + 1)
    # A step must not shadow the table.
    prefix = "stage" if table.lower().startswith('"step') else "step"
    source, steps = f"{table} AS {SOURCE_ALIAS}", []
    for step in range(1, step_count + 1):
        live_columns = [
            step_column
            for step_column in layout.columns.values()
            if step_column.step <= step < step_column.last_use
        ]
        carried_columns = ", ".join(
            step_column.name for step_column in live_columns if step_column.step < step
        )
        computed_columns = [
            f"{step_column.sql} AS {step_column.name}"
            for step_column in live_columns
            if step_column.step == step
        ]
        select_list = ",\n    ".join(filter(None, [carried_columns, *computed_columns]))
        clause = f"FROM {source} {barrier}".rstrip()
        source = f"{prefix}_{step}"
        steps.append(f"{source} AS (\n  SELECT\n    {select_list}\n  {clause}\n)")
    select_list = ",\n  ".join(f"{sql} AS {name}" for name, (sql, _) in rendered_terms.items())
    subquery = "WITH " + ",\n".join(steps) + f"\nSELECT * FROM {source}"
    return f"SELECT {comment}\n  {select_list}\nFROM (\n{subquery}\n) AS result\n"


@dataclass
class _Layout:
    use_counts: Counter[Term]
    columns: dict[Term, _StepColumn] = field(default_factory=dict)

    def render(self, term: Term) -> tuple[str, set[_StepColumn]]:
        """Return the SQL that refers to `term`, and the stored columns that this SQL reads."""
        if term not in self.columns:
            used_operands = set(_list_operands(term))
            rendered_terms = [
                self.render(operand)
                if isinstance(operand, Term) and operand in used_operands
                else (operand, set())
                for operand in term.operands
            ]
            sql = term.template.format(*(text for text, _ in rendered_terms))
            dependencies = {column for _, columns in rendered_terms for column in columns}
            if self.use_counts[term] == 1 and not term.is_stored:
                return sql, dependencies
            step = 1 + max((column.step for column in dependencies), default=0)
            _record_use(dependencies, step)
            self.columns[term] = _StepColumn(f"v{len(self.columns) + 1}", sql, step)
        return self.columns[term].name, {self.columns[term]}


def _record_use(columns: Iterable[_StepColumn], step: int) -> None:
    for column in columns:
        column.last_use = max(column.last_use, step)


def _list_operands(term: Term) -> list[Term]:
    """Return the operands that are terms, once for each time that the template uses them."""
    operands = (term.operands[int(key)] for _, key, _, _ in Formatter().parse(term.template) if key)
    return [operand for operand in operands if isinstance(operand, Term)]


def _iterate_uses(terms: Iterable[Term], visited_terms: set[Term]) -> Iterator[Term]:
    for term in terms:
        yield term
        if term not in visited_terms:
            visited_terms.add(term)
            yield from _iterate_uses(_list_operands(term), visited_terms)
