"""Text formatting shared by C4.5 and RIPPER."""

from collections.abc import Callable, Sequence

from imbauto.arrays import Floats

# Maps a feature's index and a threshold to that threshold in the input column's unit.
type RestoreValue = Callable[[int, float], float]


def keep_value(feature: int, value: float) -> float:
    return value


def format_leaf(counts: Floats, classes: Sequence[str]) -> str:
    """Format the majority class of `counts` as ``class (rows/errors)``."""
    total_weight, errors = round(counts.sum(), 1), round(counts.sum() - counts.max(), 1)
    formatted_counts = f"{total_weight:.10g}/{errors:.10g}" if errors else f"{total_weight:.10g}"
    return f"{classes[int(counts.argmax())]} ({formatted_counts})"
