"""The parsed form of a candidate name, which specifies a pipeline completely."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from imbauto.errors import ImbAutoError
from imbauto.plugin.roles import BASELINE_CANDIDATE, LINEAR_BASELINE_CANDIDATE


@dataclass(frozen=True)
class Step:
    """A plugin name, and the hyperparameters that differ from the plugin's defaults."""

    name: str
    settings: tuple[tuple[str, Any], ...] = ()

    def with_settings(self, changes: Mapping[str, Any]) -> "Step":
        return Step(self.name, tuple(sorted({**dict(self.settings), **changes}.items())))

    def __str__(self) -> str:
        settings = ",".join(f"{key}={value!r}" for key, value in self.settings)
        return f"{self.name}({settings})" if settings else self.name


@dataclass(frozen=True)
class Candidate:
    """A sequence of steps. Each wraps the steps after it, and the last is a classifier."""

    steps: tuple[Step, ...]

    @property
    def name(self) -> str:
        return "+".join(map(str, self.steps))

    @property
    def learner(self) -> str:
        return self.steps[-1].name

    @property
    def learner_only(self) -> "Candidate":
        return Candidate(self.steps[-1:])

    @property
    def treatment(self) -> str:
        """The names of the imbalance methods before the learner; empty if there are none."""
        return "+".join(step.name for step in self.steps[:-1])

    def is_among(self, names: Collection[str]) -> bool:
        """Return whether `names` contains this candidate's name or the name of any of its steps."""
        return any(name in names for name in (self.name, *(step.name for step in self.steps)))

    @classmethod
    def parse(cls, name: str) -> Self:
        """Parse a name such as ``smote(rate=0.5)+lightgbm``, without executing it."""
        try:
            return cls(_parse_steps(ast.parse(name.strip(), mode="eval").body))
        except (SyntaxError, ValueError):
            raise ImbAutoError(
                "A candidate name must be steps joined by +, with literal keyword arguments, as in "
                f"smote(rate=0.5)+lightgbm; got {name!r}."
            ) from None


# A fit runs this candidate early, and its report measures the gain against it.
BASELINE = Candidate((Step(BASELINE_CANDIDATE),))
LINEAR_BASELINE = Candidate((Step(LINEAR_BASELINE_CANDIDATE),))


def _parse_steps(node: ast.expr) -> tuple[Step, ...]:
    match node:
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _parse_steps(left) + _parse_steps(right)
        case ast.Name(id=name):
            return (Step(name),)
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords):
            settings = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            return (Step(name, tuple(sorted(settings.items()))),)
    raise ValueError(f"node must be a name, a call or a sum of them; got {ast.unparse(node)}.")
