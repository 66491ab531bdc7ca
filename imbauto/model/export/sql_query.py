"""Compile a model to one SQL query."""

from collections.abc import Iterable, Sequence
from itertools import batched

from imbauto.errors import ImbAutoError
from imbauto.model.export.expressions import (
    ArgMax,
    CategoryInput,
    DateInput,
    Expression,
    LeafSum,
    NumberInput,
    NumberLookup,
    Operand,
    Operation,
    Operator,
    Softmax,
)
from imbauto.model.export.program import build_program
from imbauto.model.export.sql_dialects import Dialect, get_dialect, quote_name
from imbauto.model.export.sql_inputs import (
    format_branches,
    read_category,
    read_column,
    read_date,
    read_number,
)
from imbauto.model.export.sql_terms import Term, make_term, render_select
from imbauto.model.fitted_model import FittedModel
from imbauto.trees import Node, Split

HEADER_COMMENT = "/* Exported by imbauto. */"
# Databases limit an expression's depth and a function's arguments, so long lists are grouped.
MAX_GROUP_SIZE = 30
# A larger set is written as a string of flags, which databases parse and test much faster.
MAX_LISTED_CODES = 4
# PostgreSQL raises an error when exp or a product underflows.
MIN_LOG_ODDS = -300

_TEMPLATES: dict[Operator, str] = {
    "Add": "({0} + {1})",
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Div": "({0} / {1})",
    "Abs": "abs({0})",
    "Floor": "floor({0})",
    "Round": "round({0})",
    "Equal": "{0} = {1}",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
}


def render_sql(
    fitted_model: FittedModel,
    dialect: str,
    table_name: str | Sequence[str],
    key_columns: Sequence[str],
) -> str:
    """Return the SQL query; raise ImbAutoError if the model cannot be exported."""
    syntax = get_dialect(dialect)
    table = ".".join(map(quote_name, _to_names(table_name, "table_name") or [""]))
    keys = list(dict.fromkeys(_to_names(key_columns, "key_columns")))
    program, compiler = build_program(fitted_model), _Compiler(syntax)

    labels = list(map(syntax.format_label, program.labels))
    branches = " ".join(f"WHEN {index} THEN {{{index + 1}}}" for index in range(len(labels)))
    class_index = compiler.compile(program.class_index)
    outputs = [(name, read_column(name)) for name in keys]
    outputs.append(("prediction", make_term(f"CASE {{0}} {branches} END", class_index, *labels)))
    for label, probability in zip(program.labels, program.probabilities, strict=True):
        outputs.append((f"probability_{label}", make_term("{0}", compiler.compile(probability))))

    _check_distinct([*keys, *compiler.columns], dialect)
    for name, _ in outputs[len(keys) :]:
        if any(syntax.normalize_name(key) == syntax.normalize_name(name) for key in keys):
            raise ImbAutoError(
                f"key_columns must not include the output column {name!r}; got {keys}. "
                "Rename that key column in a view."
            )
    quoted_outputs = {quote_name(name): term for name, term in outputs}
    return render_select(quoted_outputs, table, syntax.barrier, HEADER_COMMENT)


def _to_names(names: object, parameter: str) -> list[str]:
    name_list = (
        list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    )
    if not all(isinstance(name, str) and name for name in name_list):
        raise ImbAutoError(f"{parameter} must be a name or a list of names; got {names!r}.")
    return list(map(str, name_list))


def _check_distinct(names: Iterable[str], dialect: str) -> None:
    """Raise ImbAutoError if `dialect` resolves two of `names` to the same column."""
    first_names: dict[bytes, str] = {}
    for name in names:
        first_name = first_names.setdefault(get_dialect(dialect).normalize_name(name), name)
        if first_name != name:
            raise ImbAutoError(
                f"Column names must be distinct identifiers in dialect={dialect!r}; got "
                f"{first_name!r} and {name!r}. Rename one of them and fit again."
            )


def _join_in_groups(templates: Sequence[str], separator: str, function: str = "") -> str:
    """Join `templates` in nested parentheses or calls, with `MAX_GROUP_SIZE` items at most."""
    while len(templates) > 1:
        groups = batched(templates, MAX_GROUP_SIZE, strict=False)
        templates = [f"{function * (len(group) > 1)}({separator.join(group)})" for group in groups]
    return templates[0]


def _format_membership(subject: str, codes: Sequence[int]) -> str:
    if len(codes) <= MAX_LISTED_CODES:
        return f"{subject} IN ({', '.join(map(str, codes))})"
    members = set(codes)
    mask = "".join(str(int(code in members)) for code in range(1, max(codes) + 1))
    return f"substr('{mask}', {subject}, 1) = '1'"


class _Compiler:
    """Translates expressions to terms, and records the table's `columns` that they read."""

    def __init__(self, dialect: Dialect) -> None:
        self.columns: list[str] = []
        self._dialect = dialect
        self._terms: dict[Expression, Term] = {}
        self._dates: dict[str, tuple[Term, Term]] = {}
        self._probabilities: dict[tuple[Expression, ...], list[Term]] = {}

    def compile(self, operand: Operand) -> Term | str:
        if not isinstance(operand, Expression):
            return self._dialect.format_number(operand)
        if operand not in self._terms:
            self._terms[operand] = self._translate_expression(operand)
            if isinstance(operand, NumberInput | DateInput | CategoryInput):
                self.columns.append(operand.column)
        return self._terms[operand]

    def _translate_expression(self, expression: Expression) -> Term:
        dialect = self._dialect
        match expression:
            case Operation(operator, operands):
                return make_term(_TEMPLATES[operator], *map(self.compile, operands))
            case NumberInput(column, seconds_per_unit):
                return read_number(dialect, column, seconds_per_unit)
            case DateInput(column, is_utc):
                return self._dates.setdefault(column, read_date(dialect, column))[is_utc]
            case CategoryInput(column, spellings):
                return read_category(dialect, column, spellings)
            case NumberLookup(number, codes):
                literals = [(dialect.format_number(key), code) for key, code in codes.items()]
                template = f"CASE{format_branches(dialect, '{0}', literals)} ELSE 0 END"
                return make_term(template, self.compile(number))
            case LeafSum(features, roots):
                template = _join_in_groups(list(map(self._format_tree, roots)), "\n      + ")
                return Term(template, tuple(map(self.compile, features)), is_stored=True)
            case Softmax(logits, index):
                if logits not in self._probabilities:
                    self._probabilities[logits] = self._make_softmax(logits)
                return self._probabilities[logits][index]
            case ArgMax(values):
                terms = list(map(self.compile, values))
                branches = " ".join(f"WHEN {{{i + 1}}} THEN {i}" for i in range(len(terms)))
                return make_term(f"CASE {{0}} {branches} END", self._make_maximum(terms), *terms)
        raise TypeError(
            f"expression must be a node type of `expressions`; got {type(expression).__name__}."
        )

    def _format_tree(self, node: Node) -> str:
        """Return the CASE template of the tree at `node`. NULL takes the ELSE branch."""
        branches = []
        while isinstance(node, Split):
            subject, threshold = f"{{{node.feature}}}", self._dialect.format_number(node.threshold)
            if node.categories:
                condition = _format_membership(subject, node.categories)
            else:
                condition = f"{subject} {'<=' if node.missing_goes_right else '>'} {threshold}"
            children = (node.left, node.right)
            matching_child, node = children if node.missing_goes_right else children[::-1]
            branches.append(f"WHEN {condition} THEN {self._format_tree(matching_child)}")
        leaf = self._dialect.format_number(node)
        return f"CASE {' '.join(branches)} ELSE {leaf} END" if branches else leaf

    def _make_maximum(self, terms: Sequence[Term | str]) -> Term:
        fields = [f"{{{index}}}" for index in range(len(terms))]
        return make_term(_join_in_groups(fields, ", ", self._dialect.greatest), *terms)

    def _make_softmax(self, logits: Sequence[Expression]) -> list[Term]:
        terms = list(map(self.compile, logits))
        maximum = self._make_maximum(terms)
        template = f"exp({self._dialect.greatest}({{0}} - {{1}}, {MIN_LOG_ODDS}))"
        odds = [make_term(template, term, maximum) for term in terms]
        fields = [f"{{{index}}}" for index in range(len(odds))]
        odds_sum = make_term(_join_in_groups(fields, " + "), *odds)
        return [make_term("({0} / {1})", term, odds_sum) for term in odds]
