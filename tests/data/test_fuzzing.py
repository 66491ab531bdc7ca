"""Seeded fuzzing. Set FUZZ_ROUNDS for a longer run."""

import csv
import io
import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from imbauto import ImbAutoError, read_table
from imbauto.data.io import delimited
from imbauto.data.io.reader import read_batches, split_target
from imbauto.data.io.writer import write_batches
from imbauto.data.preparation import prepare_task

pytestmark = pytest.mark.filterwarnings("ignore::imbauto.ImbAutoWarning")

SEEDS = range(int(os.environ.get("FUZZ_ROUNDS", "100")))
TOKENS = [
    *"0123456789,.;|\t\n\r\"' -+e:/()%${}[]@?#\\T\0é²٣",
    *("2024-01-31", "31/01/", "1,200", "nan", "inf", "e999", "Jan", "kg", "Total", "true", "0000"),
]
TABLE = pd.DataFrame(
    {
        "amount": ["1,200.5", "3", "", "-4.25"] * 2,
        "day": ["2024-01-31", "2023-12-01"] * 4,
        "size": np.arange(8) / 4,
        "label": ["no", "yes"] * 4,
    }
)
SAMPLES = {
    "csv": TABLE.to_csv(index=False).encode(),
    "semicolons": TABLE.to_csv(index=False, sep=";", decimal=",").encode(),
    "json": TABLE.to_json(orient="records", lines=True).encode(),
    "parquet": TABLE.to_parquet(),
    "keel": b"@relation r\n@attribute size real [0, 2]\n@attribute label {no, yes}\n"
    b"@outputs label\n@data\n" + b"1.5, no\n{0 2, 1 yes}\n" * 3,
}


def make_random_text(rng, max_tokens=4):
    return "".join(rng.choices(TOKENS, k=rng.randint(0, max_tokens)))


@pytest.mark.parametrize("file_format", SAMPLES)
def test_corrupted_files_raise_only_imbauto_errors(file_format):
    schema, _ = prepare_task(TABLE[["size"]], TABLE["label"])
    success_count = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        data = bytearray(SAMPLES[file_format])
        for _ in range(rng.randint(1, 3)):
            offset = rng.choice([0, len(data), *[rng.randrange(len(data) + 1)] * 6])
            patch = make_random_text(rng).encode() if rng.random() < 0.9 else rng.randbytes(2)
            data[offset : offset + rng.choice([0, 1, len(patch), len(patch), 60])] = patch
        Path("damaged").write_bytes(data)
        with suppress(ImbAutoError):
            table = read_table("damaged")
            success_count += 1
            prepare_task(*split_target(table, "label"))
        with suppress(ImbAutoError):
            for batch in read_batches("damaged", schema, keep=["label"]):
                schema.transform(batch)
                write_batches([batch], os.devnull)
    assert 0 < success_count < len(SEEDS)


@pytest.mark.parametrize(
    "training_values",
    [["1.5", "2"], ["1,5", "2"], ["2024-01-31"] * 2, ["31/01/2024 10:00"] * 2, ["a", "1"]],
)
def test_cell_features_are_independent_of_the_batch(training_values):
    schema, _ = prepare_task(pd.DataFrame({"x": training_values}), [0, 1], checks=False)
    for seed in SEEDS:
        rng = random.Random(seed)
        cell = rng.choice(["", "", training_values[0]]) + make_random_text(rng)
        expected_features = schema.transform(pd.DataFrame({"x": [cell]}))[0][0]
        for other_cells in [cell] * 9, [make_random_text(rng) for _ in range(9)]:
            batch = pd.DataFrame({"x": [cell, *other_cells]}, dtype="string[pyarrow]")
            assert_array_equal(schema.transform(batch)[0][0], expected_features, repr(cell))


def test_quoted_cells_round_trip_across_block_boundaries(monkeypatch):
    schema, _ = prepare_task(pd.DataFrame({"n": [0.5, 1.5]}), [0, 1], checks=False)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 40)
    monkeypatch.setattr(delimited, "MIN_BATCH_ROWS", 1)
    for seed in SEEDS[::4]:
        rng = random.Random(seed)
        cells = [[make_random_text(rng).replace("\r", "").strip() for _ in "ab"] for _ in range(90)]
        rows = [
            [first_cell, i, second_cell]
            for i, (first_cell, second_cell) in enumerate([*cells, ["x", "x"]])
        ]
        csv.writer(text := io.StringIO(), delimiter=rng.choice(",;\t|")).writerows(["anb", *rows])
        Path("quoted").write_bytes(text.getvalue().encode())
        table = pd.concat(read_batches("quoted", schema, keep=["a", "b"])).fillna("")
        assert table[["a", "b"]].to_numpy().tolist()[:-1] == cells, seed
