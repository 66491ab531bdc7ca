"""Open the URL that `imbauto ui` prints in a browser, and use its server as a tracking server."""

import contextlib
import os
import shutil
from types import SimpleNamespace
from urllib.parse import urljoin

import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import imbauto
from imbauto import Tracking
from imbauto.tracking.history import read_fits
from imbauto.tracking.runs import open_run

VIEWPORT = {"width": 1280, "height": 900}
TIMEOUT_MS = 120_000
SCORE_COLUMN, OBJECTIVE_COLUMN = "tags.`imbauto.score`", "params.`objective`"


@pytest.fixture(scope="module")
def server(command_store, start_process, find_free_port):
    """The `process` of `imbauto ui` and the `url` that it printed. `start()` replaces both."""
    command = "imbauto", "ui", "--uri", f"sqlite:///{command_store}", "--port", find_free_port()
    with contextlib.ExitStack() as stack:

        def start_server():
            state.process = stack.enter_context(start_process(*command))
            state.url = state.process.stdout.readline().strip()

        state = SimpleNamespace(start=start_server)
        start_server()
        yield state


@pytest.fixture(scope="module")
def page():
    if not (executable := shutil.which("chromium")):
        pytest.skip("requires chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable,
            chromium_sandbox=os.geteuid() != 0,
            args=[
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
        )
        page = browser.new_page(viewport=VIEWPORT)
        page.set_default_timeout(TIMEOUT_MS)
        yield page


@pytest.fixture
def runs_page(page, server):
    page.goto(server.url)
    expect(page.locator(f'.ag-header-cell[col-id="{SCORE_COLUMN}"]')).to_be_visible()
    return page


def find_row(page, run_name):
    return page.locator(".ag-row", has=page.get_by_role("link", name=run_name, exact=True))


def expand_row(page, run_name):
    find_row(page, run_name).locator(".ag-cell-value button").first.click()


def assert_cell_is_shown(page, run_name, column, text):
    row_index = find_row(page, run_name).get_attribute("row-index")
    cell = page.locator(f'.ag-row[row-index="{row_index}"] [col-id="{column}"]')
    expect(cell).to_have_text(text)
    expect(cell).to_be_in_viewport(ratio=0.99)


def test_server_keeps_over_100_runs_across_a_restart(
    server, untracked_model, make_imbalanced_table
):
    uri = os.environ["MLFLOW_TRACKING_URI"] = urljoin(server.url, "/").rstrip("/")
    model = untracked_model.with_decision("f1")
    run_id = model.log(Tracking(experiment="over http", register="remote", alias="champion"))
    with open_run(Tracking(experiment="over http"), "compare") as run:
        for index in range(101):
            run.log_child(f"child {index}")

    descendants = server.process.children(recursive=True)
    server.process.terminate()
    assert server.process.wait(60) == 0
    _, running_processes = psutil.wait_procs(descendants, 2)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in running_processes)
    server.start()

    client = MlflowClient(uri)
    experiment_id = client.get_run(run_id).info.experiment_id
    assert len(client.search_runs([experiment_id], f"tags.mlflow.parentRunId = '{run.id}'")) == 101
    assert [fit.run_id for fit in read_fits(uri, "over http")] == [run_id]
    loaded_model = imbauto.load("models:/remote@champion")
    loaded_model.evaluate(*make_imbalanced_table(seed=1), tracking=Tracking(experiment="over http"))
    [evaluation] = client.search_runs([experiment_id], "tags.imbauto.command = 'evaluate'")
    assert evaluation.data.tags["imbauto.model_version"] == "remote/1"


def test_table_shows_each_objective_and_ranked_score(runs_page, command_runs):
    for objective in "gmean", "f1":
        name = f"fit claims.csv ({objective})"
        score = f"{objective} {command_runs[name].data.metrics[objective]:.3f}"
        assert_cell_is_shown(runs_page, name, OBJECTIVE_COLUMN, objective)
        assert_cell_is_shown(runs_page, name, SCORE_COLUMN, score)
    expand_row(runs_page, "compare claims (own_gmean)")
    score = command_runs["logistic on claims"].data.metrics["own_gmean"]
    assert_cell_is_shown(runs_page, "logistic on claims", SCORE_COLUMN, f"own_gmean {score:.3f}")


def test_run_page_shows_rule_and_scores_and_saved_view_persists(runs_page, command_runs):
    runs_page.get_by_role("button", name="Override saved view").click()
    runs_page.get_by_role("link", name="fit claims.csv (f1)").click()
    description = command_runs["fit claims.csv (f1)"].data.tags["mlflow.note.content"]
    expect(runs_page.locator("pre", has_text="Fitted on claims.csv")).to_have_text(description)
    metrics = runs_page.get_by_role("table").filter(has_text="roc_auc").first
    expect(metrics.get_by_role("link").first).to_have_text("average_precision")
    runs_page.get_by_test_id("experiment-observatory-link-runs").click()
    assert_cell_is_shown(runs_page, "fit claims.csv (f1)", OBJECTIVE_COLUMN, "f1")


def test_evaluation_page_links_to_table_and_model(runs_page, command_runs):
    runs_page.get_by_role("link", name="evaluate march.csv (f1)").click()
    model_id = command_runs["fit claims.csv (f1)"].outputs.model_outputs[0].model_id
    expect(runs_page.locator(f'a[href*="{model_id}"]').first).to_be_visible()
    for text in "march.csv (", "fraud/2", "Evaluated on 400 rows":
        expect(runs_page.get_by_text(text).last).to_be_visible()


def test_compare_opens_on_learner_treatment_and_average_precision(runs_page, command_runs):
    assert command_runs["smoten+logistic"].info.status == "KILLED"
    expand_row(runs_page, "fit claims.csv (gmean)")
    expect(find_row(runs_page, "smoten+logistic")).to_be_visible()
    find_row(runs_page, "fit claims.csv (gmean)").locator(".ag-checkbox-input").check()
    runs_page.get_by_role("button", name="Compare", exact=True).click()
    expect(runs_page.get_by_text("Comparing 4 Runs").first).to_be_visible()
    expect(runs_page.locator(".axis-title")).to_have_text(
        ["learner", "treatment", "trial", "average_precision"]
    )
