import contextlib
import http.server
import os
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imbauto
from imbauto import ImbAutoWarning, Tracking
from imbauto.tracking import sqlite_store
from imbauto.tracking.credentials import find_secrets, redact_text, redact_uri
from imbauto.tracking.runs import TrackedRun, open_run

LOGGING_SCRIPT = """
import sys
from imbauto.tracking.runs import open_run

for _ in range(int(sys.argv[1])):
    with open_run(True, "compare") as run:
        for i in range(20):
            run.log_child("child", {"index": i}, {"score": i})
    print(run.id, flush=True)
"""


def passes_integrity_check(path="mlflow.db"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def get_failure_message(model, uri):
    """Log `model` to a failing store, and return the message of the only warning."""
    with pytest.warns(ImbAutoWarning) as warning_records:
        assert model.log(Tracking(uri)) is None
    [warning] = warning_records
    return str(warning.message)


def test_unreachable_server_warns_and_fit_returns_model(
    fit_classifier, make_imbalanced_table, find_free_port, capfd
):
    tracking = Tracking(f"http://alice:s3cret@127.0.0.1:{find_free_port()}")
    with pytest.warns(
        ImbAutoWarning, match=r"not logged.*\*\*\*@127.*Connection refused"
    ) as warning_records:
        model = fit_classifier(tracking)
    assert model.run_id_ is None
    assert len(model.predict(make_imbalanced_table(5)[0])) == 5
    model.save("model")
    output = [
        *capfd.readouterr(),
        repr(model),
        model._repr_html_(),
        *(record.message for record in warning_records),
    ]
    assert "s3cret" not in str(output)
    assert b"s3cret" not in Path("model").read_bytes()


def test_unresponsive_server_times_out(untracked_model):
    os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = "1"
    with socket.create_server(("127.0.0.1", 0)) as server:
        message = get_failure_message(
            untracked_model, f"http://127.0.0.1:{server.getsockname()[1]}"
        )
    assert "timeout" in message or "timed out" in message


def test_credentials_in_server_response_are_redacted(untracked_model):
    class UnauthorisedHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401, explain="Wrong password s3cret and token t0ken")

    os.environ["MLFLOW_TRACKING_TOKEN"] = "t0ken"
    with http.server.HTTPServer(("127.0.0.1", 0), UnauthorisedHandler) as server:
        UnauthorisedHandler.error_message_format = "%(explain)s"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        message = get_failure_message(
            untracked_model, f"http://alice:s3cret@127.0.0.1:{server.server_port}"
        )
        server.shutdown()
    assert "Wrong password *** and token ***" in message


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["s3cret", *"@:/?#%& +'"]), max_size=5), st.booleans())
def test_escaped_and_unescaped_passwords_are_redacted(tokens, is_escaped):
    password = "@".join(["hunter2", *tokens])
    password = quote(password, safe="") if is_escaped else password
    uri = f"postgresql://bob:{password}@host/db?sslpassword=s3cret&mode=1"
    error = f"Cannot parse {uri!r} near 'hunter2'"
    for output in redact_uri(uri), repr(Tracking(uri)), redact_text(error, find_secrets(uri, {})):
        assert "s3cret" not in output and "hunter2" not in output
        assert "host/db" in output


@pytest.mark.parametrize("prefix", ["", "https:/", "https//"])
def test_password_in_malformed_uri_is_redacted(prefix):
    uri = f"{prefix}bob:s3cret@host:5000"
    assert redact_uri(uri) == "***@host:5000"
    assert "s3cret" not in redact_text(f"Unsupported URI {uri!r}", find_secrets(uri, {}))


@pytest.mark.parametrize("path", ["sqlite:////home/a@b/runs.db", "/home/a@b", "C:/a@b/runs"])
def test_path_with_at_sign_is_not_redacted(path):
    assert redact_uri(path) == path


def test_authorization_header_is_redacted():
    assert (
        redact_text("{'Authorization': 'Basic Ym9iOnMzY3JldA=='}")
        == "{'Authorization': 'Basic ***'}"
    )


def test_invalid_store_warns_and_is_unchanged(untracked_model):
    Path("notes.db").write_text("These are my notes. " * 10)
    assert "not a database" in get_failure_message(untracked_model, "sqlite:///notes.db")
    assert "notes.db" in get_failure_message(untracked_model, "sqlite:///notes.db/below.db")
    assert "nonsense" in get_failure_message(untracked_model, "nonsense://store")
    assert Path("notes.db").read_text() == "These are my notes. " * 10


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
@pytest.mark.parametrize("store_exists", [False, True])
def test_full_disk_warns_without_corrupting_store(untracked_model, open_client, store_exists):
    first_run_id = untracked_model.log(
        Tracking(None if store_exists else "sqlite:///other/mlflow.db")
    )
    children = psutil.Process().children()
    processes = [child for child in children if child.username() == psutil.Process().username()]
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (5000, original_limits[1]))
    try:
        message = get_failure_message(untracked_model, None)
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, original_limits)
    assert ("disk I/O error" if store_exists else "File too large") in message
    assert Path("mlflow.db").exists() == store_exists
    second_run_id = untracked_model.log()
    assert passes_integrity_check()
    runs = open_client().search_runs(["1"], "tags.imbauto.command = 'fit'")
    assert {run.info.run_id for run in runs} == {
        second_run_id,
        first_run_id if store_exists else second_run_id,
    }


def test_kill_during_store_creation_leaves_no_store():
    size_limit = len(sqlite_store._build_empty_store()) // 2
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
            sqlite_store.create_if_missing(Path("mlflow.db"))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ
    assert not Path("mlflow.db").exists()


def test_concurrent_writers_share_new_store_when_one_is_killed(open_client, wait_until):
    *writers, killed_writer = [
        psutil.Popen(
            [sys.executable, "-c", LOGGING_SCRIPT, runs], stdout=subprocess.PIPE, text=True
        )
        for runs in ("1", "1", "1", "100000")
    ]
    try:
        run_ids = [killed_writer.stdout.readline().strip()]
        [logger_process] = killed_writer.children()
        wait_until(Path("mlflow.db-journal").exists)
    finally:
        killed_writer.kill()
        killed_writer.communicate()
    run_ids += [writer.communicate(timeout=120)[0].strip() for writer in writers]
    with contextlib.suppress(psutil.TimeoutExpired):
        logger_process.wait(2)
    assert not logger_process.is_running() or logger_process.status() == psutil.STATUS_ZOMBIE
    assert passes_integrity_check()
    for run_id in run_ids:
        assert open_client().get_run(run_id).info.status == "FINISHED"
        assert len(open_client().search_runs(["1"], f"tags.mlflow.parentRunId = '{run_id}'")) == 20


def test_ctrl_c_during_the_search_still_logs_the_model(
    make_imbalanced_table, open_client, monkeypatch
):
    log_trial = TrackedRun.log_trial

    def log_and_interrupt(*arguments):
        log_trial(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(TrackedRun, "log_trial", log_and_interrupt)
    with pytest.warns(ImbAutoWarning, match="interrupted"):
        model = imbauto.ImbAutoClassifier(600, n_jobs=1, include=["logistic"]).fit(
            *make_imbalanced_table()
        )
    run = open_client().get_run(model.run_id_)
    assert (run.info.status, len(run.outputs.model_outputs)) == ("FINISHED", 1)


def test_sigint_on_locked_store_aborts_only_logging(untracked_model):
    untracked_model.log()
    with contextlib.closing(sqlite3.connect("mlflow.db")) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        with pytest.warns(ImbAutoWarning, match="interrupted"), open_run(True, "fit") as run:
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            assert run.log_fit(untracked_model.fitted_, None, None) is None


def test_a_store_of_another_mlflow_version_is_not_migrated(untracked_model):
    untracked_model.log()
    with contextlib.closing(sqlite3.connect("mlflow.db", autocommit=True)) as database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    content = Path("mlflow.db").read_bytes()
    assert "mlflow db upgrade" in get_failure_message(untracked_model, None)
    assert Path("mlflow.db").read_bytes() == content


def test_failed_model_upload_still_logs_metrics_and_report(untracked_model, open_client):
    Path("mlruns/1").mkdir(parents=True)
    Path("mlruns/1/models").write_text("This file blocks the models directory.")
    with pytest.warns(ImbAutoWarning, match="without its model"):
        run_id = untracked_model.log(Tracking(register="fraud"))
    run = open_client().get_run(run_id)
    assert run.info.status == "FINISHED"
    assert run.data.metrics["roc_auc"] == untracked_model.report_.scores["roc_auc"].value
    assert Path("mlruns/1", run_id, "artifacts/report.html").exists()
    assert [model.status for model in open_client().search_logged_models(["1"])] == ["FAILED"]
