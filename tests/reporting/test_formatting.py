import io
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbauto import Estimate
from imbauto.reporting.formatting import format_number, format_percent
from imbauto.reporting.json_encoding import to_json
from imbauto.reporting.progress import show_progress, show_trials
from imbauto.reporting.text import escape_control_characters, format_table


@pytest.mark.parametrize(
    ("fraction", "text"),
    [
        (0, "0%"),
        (0.00012, "0.012%"),
        (0.049, "4.9%"),
        (0.1, "10%"),
        (0.5, "50%"),
        (0.99, "99%"),
        (0.9996, "99.96%"),
        (1, "100%"),
        (math.nan, "n/a"),
    ],
)
def test_format_percent_matches_expected_text(fraction, text):
    assert format_percent(fraction) == text


@settings(derandomize=True, database=None)
@given(st.floats(1e-8, 1 - 1e-8))
def test_format_percent_never_rounds_to_0_or_100(fraction):
    assert 0 < float(format_percent(fraction)[:-1]) < 100


def test_format_number_has_no_negative_zero():
    assert format_number(-0.0001, "+") == "+0.000"


@settings(derandomize=True, database=None)
@given(st.text(st.characters()))
def test_escaped_text_is_one_line_without_control_characters(text):
    escaped_text = escape_control_characters(text + "\x1b\x9b\n")
    assert len(escaped_text.splitlines()) == 1
    assert not {0x1B, 0x9B, 0x07} & set(map(ord, escaped_text.encode().decode()))


def test_format_table_aligns_wide_characters():
    assert format_table(["a", "n"], [["詐欺", 1], ["[red]", 20]], "<>").splitlines() == [
        "a       n",
        "-----  --",
        "詐欺    1",
        "[red]  20",
    ]


def test_to_json_encodes_non_finite_values_as_null():
    record = {1: Estimate(math.nan, -math.inf, np.float32("inf")), "x": np.array([[1.5, np.nan]])}
    assert json.loads(to_json(record)) == {
        "1": {"value": None, "low": None, "high": None},
        "x": [[1.5, None]],
    }


def test_progress_without_terminal_is_rate_limited(capsys):
    with show_progress(True, "Work", 1000) as advance_progress:
        for _ in range(1000):
            advance_progress("\x1b[2J")
    assert capsys.readouterr() == ("", "Work, 1 of 1,000: \\x1b[2J\n")


def test_progress_bar_does_not_interpret_markup(model, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with show_progress(True, "[red]Work", 2) as advance_progress:
        advance_progress("[/nothing]")
    with show_trials(True, 10) as show_trial:
        show_trial(model.report_.trials[0])

    for expected_text in "[red]Work", "1 of 2  [/nothing]", "trial 1, best average precision":
        assert expected_text in terminal.getvalue()


def test_quiet_progress_prints_nothing_and_does_not_import_rich():
    code = (
        "import sys; from imbauto.reporting.progress import show_progress\n"
        "with show_progress(False, 'Work', 1) as advance: advance('x')\n"
        "sys.exit('rich' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")
