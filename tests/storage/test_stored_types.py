import io
import re
import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from sklearn.utils import Bunch

import imbauto
from imbauto import ImbAutoError
from imbauto.storage.archive import pack_model

UPDATE_SCRIPT = Path(__file__).parents[2] / "scripts" / "update-stored-types"
FORMAT_1_MODEL = Path(__file__).parent / "releases" / "4b4530a" / "weighted-logistic.imbauto"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(UPDATE_SCRIPT))


def test_tables_match_the_source(script, monkeypatch):
    """On failure, the exit message lists each change and the argument that records it."""
    monkeypatch.setattr(sys, "argv", ["update-stored-types", "--check"])
    script["main"]()


def test_renamed_field_is_reported_until_the_migration_records_it(script):
    types = {"Rule": {"module": "rules", "fields": ["cutoff"], "fitted": [], "optional": []}}
    migration = script["make_identity_migration"](types)
    types["Rule"]["fields"] = ["threshold"]
    removed_fields, added_fields = script["check_migration"](migration, types)
    assert "Rule.cutoff" in removed_fields and "Rule.threshold" in added_fields

    script["apply_change"]("Rule.cutoff=threshold", types, list(migration.values()))
    assert migration["Rule"]["renamed"] == {"cutoff": "threshold"}
    assert not list(script["check_migration"](migration, types))


def test_model_file_has_no_imbauto_module_path(model):
    archive = zipfile.ZipFile(
        io.BytesIO(pack_model((model.fitted_, Bunch(c=imbauto.Cost(2)))).content)
    )
    skops_schema = zipfile.ZipFile(archive.open("objects.skops")).read("schema.json")
    assert b"Cost" in skops_schema
    for content in archive.read("imbauto.json"), archive.read("model.json"), skops_schema:
        assert not re.search(rb"imbauto(_plugins)?\.", content)


def find_fields(node, field):
    """Yield the fields of each of imbauto's stored objects that has `field`."""
    if isinstance(node, list):
        for child in node:
            yield from find_fields(child, field)
    elif isinstance(node, dict):
        name, fields = node.get("record") or node.get("object") or ("", {})
        if field in fields and not name.startswith("sklearn"):
            yield fields
        yield from find_fields(list(node.values()), field)


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize("field", ["prevalence", "seed", "classes_"])
@pytest.mark.parametrize("is_missing", [True, False], ids=["missing", "unknown"])
def test_unknown_or_missing_field_is_an_error(
    model, rewrite_archive_member, format_version, field, is_missing
):
    def change_fields(document):
        fields = next(find_fields(document, field))
        if is_missing:
            del fields[field]
        else:
            fields["unexpected"] = 1
        return document

    if format_version == 1:
        shutil.copyfile(FORMAT_1_MODEL, "model")
    else:
        model.save("model")
    rewrite_archive_member("model", "model.json", change_fields)
    with pytest.raises(ImbAutoError, match=rf"\['{field if is_missing else 'unexpected'}'\]"):
        imbauto.load("model")


def test_save_rejects_an_attribute_that_load_would_reject(make_imbalanced_table):
    pipeline = imbauto.make_pipeline("logistic", *make_imbalanced_table())
    pipeline["model"].unexpected_ = 1
    with pytest.raises(ImbAutoError, match="unexpected_"):
        pack_model(pipeline)
