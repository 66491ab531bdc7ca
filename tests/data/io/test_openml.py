import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from imbauto import KnowledgeBase
from imbauto.cli.app import main
from imbauto.data.io import openml_source
from imbauto.data.io.parquet import open_parquet
from imbauto.data.io.reader import read_table, split_target
from imbauto.errors import ImbAutoError, ImbAutoWarning

ARFF = """@relation r
@attribute row numeric
@attribute kind {None,bad}
@attribute size numeric
@attribute zone {1,2}
@data
1,None,1.5,1
2,bad,?,2
"""
SPARSE_ARFF = ARFF.partition("@data")[0] + "@data\n{0 1,1 bad}\n{0 2,2 1.5,3 2}\n"
EXTRA_ROWS = "".join(f"{i},{'bad' if i % 17 > 13 else None},{i % 17}.{i},1\n" for i in range(3, 90))
DATASET_XML = """<oml:data_set_description xmlns:oml="http://openml.org/openml">
<oml:id>{dataset_id}</oml:id><oml:name>sample</oml:name><oml:version>1</oml:version>
<oml:description>d</oml:description><oml:format>ARFF</oml:format><oml:licence>CC0</oml:licence>
<oml:url>{url}/{dataset_id}.arff</oml:url><oml:md5_checksum>{md5}</oml:md5_checksum>
<oml:default_target_attribute>kind</oml:default_target_attribute>
<oml:row_id_attribute>row</oml:row_id_attribute><oml:status>active</oml:status>
</oml:data_set_description>"""
SUITE_XML = """<oml:study xmlns:oml="http://openml.org/openml">
<oml:id>3</oml:id><oml:main_entity_type>task</oml:main_entity_type><oml:name>s</oml:name>
<oml:description>d</oml:description><oml:status>active</oml:status>
<oml:creation_date>2020-01-01T00:00:00</oml:creation_date><oml:creator>1</oml:creator>
<oml:data><oml:data_id>7</oml:data_id><oml:data_id>9</oml:data_id></oml:data>
<oml:tasks><oml:task_id>1</oml:task_id><oml:task_id>2</oml:task_id></oml:tasks></oml:study>"""
ERROR_XML = """<oml:error xmlns:oml="http://openml.org/openml">
<oml:code>111</oml:code><oml:message>Unknown dataset</oml:message></oml:error>"""


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    teardown_event = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.split("?")[0].removeprefix("/api/v1/xml")
            if path == "/data/8":
                teardown_event.wait()
            self.send_response(200 if path in responses else 412)
            self.end_headers()
            self.wfile.write(responses.get(path, ERROR_XML).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        url = f"http://127.0.0.1:{http.server_port}"
        responses = {"/study/3": SUITE_XML}
        for dataset_id, text in {7: ARFF, 10: ARFF + EXTRA_ROWS, 11: SPARSE_ARFF}.items():
            md5 = hashlib.md5(text.encode()).hexdigest()
            responses[f"/data/{dataset_id}"] = DATASET_XML.format(
                dataset_id=dataset_id, url=url, md5=md5
            )
            responses[f"/{dataset_id}.arff"] = text
        responses["/data/11"] = responses["/data/11"].replace(">ARFF<", ">Sparse_ARFF<")
        for variable in "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "OPENML_CACHE_DIR":
            monkeypatch.setenv(variable, str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        import openml

        monkeypatch.setattr(openml.config, "server", f"{url}/api/v1/xml")
        monkeypatch.setattr(openml.config, "_root_cache_directory", tmp_path)
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield
        teardown_event.set()
        http.shutdown()


def test_dataset_declares_target_and_categories():
    with pytest.warns(ImbAutoWarning, match="'kind'"):
        X, y = split_target(read_table("openml:7"), None)
    assert y.tolist() == ["None", "bad"]
    assert X.dtypes.astype(str).to_dict() == {"size": "float64", "zone": "category"}
    assert not X["zone"].cat.ordered


def test_a_sparse_dataset_keeps_its_labels():
    expected_columns = {"kind": ["bad", "None"], "size": [0, 1.5], "zone": ["1", "2"]}
    assert read_table("openml:11").astype({"size": float}).to_dict("list") == expected_columns


def test_corrupt_cache_is_rejected(tmp_path):
    read_table("openml:7")
    (path,) = tmp_path.rglob("dataset.arff")
    path.write_text(ARFF.removesuffix("2,bad,?,2\n"))
    with pytest.raises(ImbAutoError, match="openml:7 is damaged") as error:
        read_table("openml:7")
    assert str(path.parent) in str(error.value)


def test_parquet_categories_are_unordered():
    zones = pd.Categorical(["b", "a"], ["b", "a"], ordered=True)
    table = pd.DataFrame({"row": [1, 2], "zone": zones})
    table.to_parquet(path := Path("dataset.pq"))
    with path.open("rb") as file:
        dataset = openml_source.CachedDataset(path, [], {"row"})
        (batch,) = dataset.annotate_source(open_parquet(file, 10**6)).read_columns([0])
    assert batch.to_pydict() == {"zone": ["b", "a"]}
    assert not batch["zone"].type.ordered


def test_a_suite_lists_its_datasets():
    assert openml_source.fetch_suite_ids(3) == [7, 9]


@pytest.mark.parametrize(("dataset_id", "pattern"), [("9", "Unknown dataset"), ("iris", "iris")])
def test_invalid_id_is_rejected(dataset_id, pattern):
    with pytest.raises(ImbAutoError, match=pattern):
        read_table(f"openml:{dataset_id}")


def test_unresponsive_server_times_out(monkeypatch):
    monkeypatch.setattr(openml_source, "REQUEST_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(ImbAutoError, match=r"openml:8.*0\.2 s"):
        read_table("openml:8")


def test_a_knowledge_base_is_built_from_ids_and_suites():
    sources = "--openml 10 --suite 3"
    with pytest.raises(SystemExit) as exit_info:
        main(f"registry build {sources} --candidate logistic --out b --no-tracking".split())
    assert not exit_info.value.code
    knowledge_base = KnowledgeBase.load("b")
    assert knowledge_base.trials["dataset"].tolist() == ["openml-10"]
    assert knowledge_base.trials["roc_auc"][0] > 0.9
    assert sorted(knowledge_base.manifest["unusable"]) == ["openml-7", "openml-9"]
