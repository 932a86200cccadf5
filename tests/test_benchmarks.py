import argparse
import hashlib
import io
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest
import yaml
from support import ROOT, SMALL, TOPICS, Run, refusal, tiny_encoder, train, write_csv

from benchmarks import peers, speed
from dpcnn import Classifier, InputError
from dpcnn.data.settings import DownloadSettings as Download
from dpcnn.data.sources.benchmarks import benchmark_files
from dpcnn.storage import cache_path, digest
from dpcnn.tables.escapes import ESCAPES

# A row's text columns as each set writes them, the words that they hold, and the name of class 2.
LAYOUTS = {
    "ag": (r'"Town #39;s mill","A social\network for \$5 quot;now quot; &lt;b&gt;\"', "'s network $ <", "Sports"),
    "sogou": (r'" zho1ng wen2 ","che2ng \n shi4"', "zho1ng shi4 |", "finance"),
    "dbpedia": ('"Old Mill"," A mill in Łódź."', "łódź |", "EducationalInstitution"),
    "yelp": (r'"The \""best\"" caf\u00e9.\nnever again"', 'café never "', "positive"),
    "yelp_full": (r'"Fine \ud83d\ude00\n\nthanks"', "😀 thanks", "2 stars"),
    "yahoo": (r'"why?","","ask<br />\nsomeone"', "ask someone", "Science & Mathematics"),
    "amazon": (r'"Good ""value""","it works\nwell"', 'value " well', "positive"),
    "amazon_full": ('"","no title here"', "title", "2 stars"),
}


def layout(name):
    quote = "" if name == "dbpedia" else '"'
    return "".join(f"{quote}{1 + row % 2}{quote},{LAYOUTS[name][0]}\n" for row in range(11)).encode()


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_benchmark_trains_on_its_own_layout(tmp_path, name):
    folder = tmp_path / {"ag": "ag_news_csv", "yelp": "yelp_review_polarity_csv", "yahoo": "yahoo"}.get(name, "")
    folder.mkdir(exist_ok=True)
    for part in ("train", "test"):
        (folder / f"{part}.csv").write_bytes(layout(name))
    run = train(tmp_path / "run", f"dataset={name}", f"dataset.dir={tmp_path}", "trainer.max_epochs=1", "tv.dim=4")
    model = Classifier.load(run.model)
    assert (run.result["test_rows"], run.result["official"]) == (11, False)
    assert model.labels[1] == LAYOUTS[name][2]
    assert run.result["test"]["labels"][1]["rows"] == 5
    assert set(LAYOUTS[name][1].split()) <= set(model.vocabulary.words)
    assert not {"\\", "br", "quot", "#", "lt"} & set(model.vocabulary.words)
    assert len(model.network.frozen.views) == 4


@pytest.mark.slow
def test_the_speed_benchmark_times_every_task(tmp_path, topics, empty_cache, monkeypatch):
    monkeypatch.setattr(speed, "seconds", lambda work, repeats=1: (work(), 1.0)[1])  # each task once, untimed
    monkeypatch.setattr(speed, "_ROUNDS", 1)
    options = argparse.Namespace(updates=2, texts=5, overrides=["model.depth=3", "logger=none"])
    tasks = {timing.task for timing in speed.compare(topics / "train.csv", tmp_path / "speed", options)}
    sizes, ways = ["5", "1", "1 beyond ASCII"], ["", ", ONNX", ", ONNX int8"]
    assert {"preparation", "an update", *(f"predicting {size}{way}" for size in sizes for way in ways)} <= tasks


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # the exporter's and the quantiser's
def test_the_peers_are_scored_on_the_same_rows(tmp_path, topics, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setattr(speed, "seconds", lambda work, repeats=1: 1.0)
    encoder = tiny_encoder(tmp_path / "encoder", [word for words in TOPICS.values() for word in words])
    settings = {"data": topics, "work": tmp_path, "texts": 3, "encoder": str(encoder), "encoder_epochs": 1}
    points = peers.compare(argparse.Namespace(**settings, overrides=[*SMALL, "trainer.max_epochs=20"]))
    errors = {point.name: point.error for point in points}
    assert errors["dpcnn, torch"] == errors["dpcnn, ONNX"] == pytest.approx(Run(tmp_path / "run").result["test_error"])
    assert errors["scikit-learn"] < 10
    assert abs(errors["MiniLM, int8"] - errors["MiniLM, ONNX"]) < 30
    peers.draw(points, tmp_path / "peers.svg")
    assert "MiniLM, int8" in (tmp_path / "peers.svg").read_text()


def test_escapes():
    assert ESCAPES["ag"](r"gave\no #36;5 AT amp;T camp; it #39;s") == "gave no$5 AT&T camp; it's"
    assert ESCAPES["backslash"](r"a\\n b\n") == "a\\n b\n"


@pytest.fixture
def server(empty_cache, monkeypatch):
    """Serves an archive on loopback, whole, cut off or corrupt as the path asks."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name in ("x_csv/._train.csv", "x_csv/train.csv", "x_csv/test.csv", "../escape.txt"):
            member = tarfile.TarInfo(name)
            member.size = len(layout("ag"))
            archive.addfile(member, io.BytesIO(layout("ag")))
    monkeypatch.setattr("pooch.core.time", mock.Mock())  # it waits between tries
    content, requests = buffer.getvalue(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(404 if self.path == "/missing" or requests in (["/shaky"], ["/shaky"] * 2) else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"/cut": content[:50], "/corrupt": content[::-1]}.get(self.path, content))

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
        yield lambda path: Download(f"http://127.0.0.1:{http.server_port}{path}", checksum, []), requests
        http.shutdown()


def test_a_download_is_checked_and_kept(server, tmp_path):
    at, requests = server
    download = at("/whole")
    settings = [f"dataset.download.url={download.url}", f"dataset.download.checksum={download.checksum}"]
    assert train(tmp_path / "run", "dataset=ag", "tv=none", "trainer.max_epochs=1", *settings).result["official"]
    train_file, _, _ = benchmark_files(download, None)
    assert requests == ["/whole"]
    assert sorted(path.name for path in train_file.parent.glob("[!.]*")) == ["test.csv", "train.csv"]
    assert benchmark_files(download, train_file.parent)[2]


@pytest.mark.parametrize("path", ["/cut", "/corrupt", "/missing"])
def test_a_bad_download_is_refused_and_not_kept(server, path):
    at, requests = server
    with pytest.raises(InputError, match=rf"(?s){path}.*dataset\.dir"):
        benchmark_files(at(path), None)
    assert requests == [path] * 3
    assert benchmark_files(at("/whole"), None)[0].read_bytes() == layout("ag")


def test_a_download_succeeds_at_the_third_try(server):
    at, _ = server
    assert benchmark_files(at("/shaky"), None)[0].read_bytes() == layout("ag")


def test_a_download_that_format_1_cached_under_its_md5_is_found(server):
    at, requests = server
    md5 = "md5:2c2d85915f1ca34b29e754ce3b403c81"
    entry = cache_path("downloads", digest(md5))
    entry.mkdir(parents=True)
    for part in ("train", "test"):
        (entry / f"{part}.csv").write_bytes(layout("ag"))
    now = yaml.safe_load((ROOT / "conf/dataset/ag.yaml").read_text())["dataset"]["download"]["checksum"]
    for checksum in (md5, now):
        assert benchmark_files(Download(at("/whole").url, checksum, []), None)[0] == entry / "train.csv"
    assert not requests


def test_with_no_network_the_message_gives_the_way_out(capsys, tmp_path, server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/ag.tgz"
        message = refusal(capsys, "train", "dataset=ag", f"dataset.download.url={url}", f"hydra.run.dir={tmp_path}")
    assert url in message
    assert "dataset.dir=DIR" in message


def test_local_files_come_first_and_are_official_only_by_checksum(server, tmp_path):
    at, requests = server
    for part in ("train", "test"):
        (tmp_path / f"{part}.csv").write_bytes(layout("ag"))
    md5 = hashlib.md5(layout("ag")).hexdigest()
    assert benchmark_files(Download(at("/whole").url, "", [md5, md5]), tmp_path)[2]
    assert not benchmark_files(Download(at("/whole").url, "", [md5, "other"]), tmp_path)[2]
    assert not requests


def test_toxic_joins_its_test_labels_and_drops_unscored_rows(tmp_path):
    names = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
    rows = [
        (f"00{row}", f"you\nfool {row}" if row % 2 else f"thanks {row}", row % 2, 0, 0, 0, row % 2, 0)
        for row in range(18)
    ]
    write_csv(tmp_path / "train.csv", [("id", "comment_text", *names), *rows])
    write_csv(tmp_path / "test.csv", [("id", "comment_text"), ("1e5", "fool"), ("b", "unscored"), ("c", "thanks")])
    write_csv(tmp_path / "test_labels.csv", [("id", *names), ("c", *[0] * 6), ("b", *[-1] * 6), ("1e5", 1, *[0] * 5)])
    run = train(tmp_path / "run", "dataset=toxic", f"dataset.dir={tmp_path}", "model=dpcnn_bn")
    assert Classifier.load(run.model).labels == names
    assert (run.result["test_rows"], run.result["epochs"], run.result["test"]["labels"][0]["rows"]) == (2, 4, 1)
