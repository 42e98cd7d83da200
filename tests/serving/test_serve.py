"""`textnn serve`: its answers, its refusals, and its life as a process."""

import errno
import json
import os
import re
import shutil
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from http.client import HTTPConnection, HTTPResponse
from subprocess import PIPE, Popen

import pytest
import uvicorn
from conftest import COMMAND, FORMATS, invoke
from prometheus_client.parser import text_string_to_metric_families

import textnn
from textnn.files.reading import input_columns
from textnn.serving import hosts, load, messages, metrics, watching
from textnn.serving.answers import ModelAnswers
from textnn.serving.routes import Application
from textnn.serving.server import _listening, configured
from textnn.serving.watching import WatchedModel
from textnn.support.errors import TextnnError
from textnn.support.progress import SILENT

STORED = FORMATS / "2"
TEXTS = ["I was charged twice", "", "where is my parcel?", "\U00013000", "Ünïcödé 卡片 refund"]
LIMIT = 1_000_000


def stored(name, use_encoder=None):
    return WatchedModel(str(STORED / f"{name}.textnn"), use_encoder, SILENT).answers


def fetch(port, body=None, path="/predict", **headers):
    if isinstance(body, dict):
        body = json.dumps(body)
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        link.request("GET" if body is None else "POST", path, body, headers)
        return (response := link.getresponse()), response.read()


def ask(*request, **more):
    response, body = fetch(*request, **more)
    return response.status, json.loads(body)


def answer_of(path, predictions):
    return 200, {"model": sha256(path.read_bytes()).hexdigest()[:12], "predictions": predictions}


def counted(port, name, **labels):
    families = text_string_to_metric_families(fetch(port, path="/metrics")[1].decode())
    named = [one for family in families for one in family.samples if one.name == f"textnn_{name}"]
    return sum(one.value for one in named if labels.items() <= one.labels.items())


def until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def read(response):
    response.begin()
    return response.status, json.loads(response.read())


def begun(port, *headers):
    """Send a request's head, and none of its body."""
    link = socket.create_connection(("127.0.0.1", port), timeout=60)
    link.sendall(
        "\r\n".join(["POST /predict HTTP/1.1", "Host: localhost", *headers, "\r\n"]).encode()
    )
    return link


@contextmanager
def in_thread():
    current = [None]
    names = hosts.patterns(["*.example.com"], "127.0.0.1", "127.0.0.1")
    server = uvicorn.Server(configured(Application(lambda: current[0], LIMIT, names)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield current, listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join(30)


@pytest.fixture(scope="module")
def running():
    with in_thread() as found:
        yield found


@pytest.fixture
def serving(running):
    """Put a model behind a server in this process, and return the port."""

    def serving(answers):
        running[0][0] = answers
        return running[1]

    return serving


@pytest.mark.parametrize(
    ("name", "mode", "rule"),
    [
        ("multiclass", None, {}),
        ("multiclass", None, {"k": 3}),
        ("multiclass", None, {"k": 99, "threshold": 0.2}),
        ("multiclass", None, {"precision": 0.5}),
        ("multiclass", None, {"score": "returns"}),
        ("multilabel", None, {}),
        ("multilabel", None, {"threshold": 0}),
        ("regression", None, {}),
        ("encoded", None, {"k": 2}),
        ("encoded", "always", {}),
        ("encoded", "never", {}),
    ],
)
def test_it_answers_as_predict_does(serving, name, mode, rule):
    flags = [w for key, value in rule.items() for w in ("-k" if key == "k" else f"--{key}", value)]
    flags += ["--use-encoder", mode] if mode else []
    printed = invoke("predict", "-m", STORED / f"{name}.textnn", *flags, input="\n".join(TEXTS))
    lines = [line.split("\t") if line else [] for line in printed.stdout.splitlines()]
    if name == "regression":
        expected = [float(cells[0]) if cells else None for cells in lines]
    else:
        pairs = [zip(cells[::2], cells[1::2], strict=True) for cells in lines]
        expected = [[{"label": a, "probability": float(b)} for a, b in row] for row in pairs]
    port, path = serving(stored(name, mode)), STORED / f"{name}.textnn"
    assert ask(port, {"texts": TEXTS, **rule}) == answer_of(path, expected)
    assert ask(port, {"texts": [], **rule}) == answer_of(path, [])


def test_labels_keep_their_type_and_a_long_batch_its_order(serving):
    answers = stored("multiclass")
    model = replace(answers.model, labels=list(range(6)))
    port, texts = serving(replace(answers, model=model)), [TEXTS[0], TEXTS[2], TEXTS[4]] * 4000
    found = ask(port, {"texts": texts})[1]["predictions"]
    assert [best["label"] for (best,) in found] == model.predict(texts).tolist()
    assert ask(port, {"texts": ["a"], "score": 4})[1]["predictions"][0][0]["label"] == 4


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "Invalid JSON"),
        (b'{"texts": ["a"]', 400, "Invalid JSON"),
        (b'{"texts": ["\xff"]}', 400, "unicode"),
        (b'{"texts": ["\\ud80"]}', 400, "Invalid JSON"),
        (b'{"texts": ["\\ud800"]', 400, "Invalid JSON"),
        (b'{"texts": ["\\ud800", "\xff"]}', 400, "Invalid JSON"),
        (b'{"texts": ["\\ud800", ' + b"[" * 90_000, 400, "recursion"),
        ({"texts": ["\ud800", 1]}, 422, "texts[1]: Input should be a valid string"),
        ({"texts": ["\ud800"], "k": "2"}, 422, "k: Input should be a valid integer"),
        ({"texts": [], "score": "\ud800"}, 422, "no label '\\ud800'"),
        ({"texts": [], "\ud800": 1}, 422, "valid string"),
        ({"records": [{"\ud800": "a", "b": "b"}]}, 422, "\\ud800: 'a'"),
        (b'{"texts": ' + b"[" * 100_000, 400, "recursion limit"),
        (b'["a"]', 422, "the body: Input should be an object"),
        (b"{}", 422, "texts: give this key or else records"),
        (b'{"texts": "a"}', 422, "texts: Input should be a valid array"),
        (b'{"texts": ["a", null]}', 422, "texts[1]: Input should be a valid string"),
        (b'{"texts": [], "top": 3}', 422, "top: no such key. Use texts, records, k,"),
        (b'{"texts": [], "k": 0}', 422, "k: Input should be greater"),
        (b'{"texts": [], "k": 1.5}', 422, "k: Input should be a valid integer"),
        (b'{"texts": [], "k": true}', 422, "k: Input should be a valid integer"),
        (b'{"texts": [], "threshold": NaN}', 422, "threshold: Input should be a finite"),
        (b'{"texts": [], "threshold": "0.5"}', 422, "threshold: Input should be a valid number"),
        (b'{"texts": [], "score": "nothing"}', 422, "no label 'nothing'"),
        (b'{"texts": [], "score": "billing", "k": 2}', 422, "give k or score"),
        (b'{"texts": [], "precision": 0.5, "k": 2}', 422, "does not go with k"),
        (b'{"texts": [], "precision": 1}', 422, "cannot promise"),
        ({"texts": [""] * (messages.MAX_TEXTS + 1)}, 413, "at most 100000"),
        ({"texts": [], "more": [[[]]] * messages.MAX_TEXTS}, 413, "too many values"),
        ({"texts": ["a"] * (messages.MAX_PAIRS // 6 + 1), "k": 6}, 413, "over 250,000 labels"),
        (b" " * (20 * LIMIT), 413, "over 1,000,000 bytes"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_refusal_names_its_cause(serving, body, status, cause):
    found, said = ask(serving(stored("multiclass")), body)
    assert found == status
    assert cause in said["error"]


def test_marks_inside_texts_are_no_values_and_a_whole_float_is_a_count(serving):
    query = {"texts": ['\\", [{' * messages.MAX_TEXTS], "k": 2.0}
    assert len(ask(serving(stored("multiclass")), query)[1]["predictions"][0]) == 2


def test_a_byte_order_mark_is_passed_over_and_a_key_in_the_address_is_not(serving):
    port, body = serving(stored("multiclass")), b'{"texts": []}'
    assert ask(port, b"\xef\xbb\xbf" + body, "/predict?token=a") == ask(port, body)
    assert ask(port, body)[0] == 200
    status, said = ask(port, body, "/predict?k=3")
    assert (status, said["error"]) == (422, "k: put this key in the JSON body, not in the address")


def test_a_large_body_is_refused_unread_and_a_stalled_one_given_up(serving, monkeypatch):
    port = serving(stored("multiclass"))
    assert ask(port, b'{"texts": []}'.ljust(LIMIT))[0] == 200
    for expects in ([], ["Expect: 100-continue"]):
        with begun(port, f"Content-Length: {LIMIT + 1}", *expects) as link:
            assert link.recv(12) == b"HTTP/1.1 413"
    with begun(port, "Transfer-Encoding: chunked") as link:
        link.sendall(b"%x\r\n%s\r\n" % (LIMIT + 1, bytes(LIMIT + 1)))  # with no last chunk
        assert read(HTTPResponse(link))[0] == 413
    monkeypatch.setattr(messages, "IDLE_SECONDS", 0.01)
    with begun(port, "Content-Length: 9") as link:
        assert read(HTTPResponse(link))[0] == 408


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this time limit")
def test_a_client_that_stops_reading_is_given_up(monkeypatch):
    monkeypatch.setattr(messages, "IDLE_SECONDS", 0.1)
    with _listening("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        link, _ = listener.accept()
        link.settimeout(30)
        with link, pytest.raises(TimeoutError) as failure:
            link.sendall(bytes(50_000_000))
    assert failure.value.errno == errno.ETIMEDOUT  # the system's, rather than this test's


def test_one_labels_promise_and_scores(serving, model_path):
    answers = WatchedModel(str(model_path), None, SILENT).answers
    port, model, only = serving(answers), answers.model, ["billing", "delivery"]

    def labels(**rule):
        found = ask(port, {"texts": TEXTS[:3], **rule})[1]["predictions"]
        return [[pair["label"] for pair in own] for own in found]

    assert labels(only=only, recall=0.7) == [["billing"], [], ["delivery"]]
    assert labels(score=only[::-1]) == [only[::-1], [], only[::-1]]
    assert labels(all_scores=True)[0] == model.labels
    found = ask(port, {"texts": [], "only": "billing", "precision": 0.7})[1]
    assert found["promises"] == {"billing": model.promise("billing", precision=0.7)}
    status, said = ask(port, {"texts": [], "only": "billing", "recall": 0.99})
    assert status == 422 and "Lower recall to" in said["error"]


def test_the_other_routes(serving):
    port = serving(stored("regression"))
    assert ask(port, path="/health") == (200, {"status": "ok"})
    info = ask(port, path="/info")[1]
    server = info.pop("server")
    assert (server["model"], server["problem"]) == (ask(port, {"texts": []})[1]["model"], None)
    assert info == json.loads(invoke("info", STORED / "regression.textnn", "--json").stdout)
    answer = ask(port, path="/openapi.json")[1]["paths"]["/predict"]["post"]["responses"]["200"]
    predictions = answer["content"]["application/json"]["schema"]["properties"]["predictions"]
    assert predictions["items"]["type"] == ["number", "null"]
    assert [ask(port, path=path)[0] for path in ("/predict", "/docs")] == [405, 404]
    assert "regression model has no labels" in ask(port, {"texts": [], "k": 1})[1]["error"]


def test_the_description_offers_what_the_model_takes(serving):
    answers = stored("multiclass")
    port = serving(answers)
    body = ask(port, path="/openapi.json")[1]["paths"]["/predict"]["post"]["requestBody"]
    keys = body["content"]["application/json"]["schema"]["properties"]
    assert keys["score"]["anyOf"][0]["enum"] == answers.model.labels
    clashes = body["content"]["application/json"]["schema"]["not"]["anyOf"]
    (highest,) = map(float, re.findall(r'"exclusiveMinimum": ([\d.]+)', json.dumps(clashes)))
    statuses = [ask(port, {"texts": [], "precision": highest + more})[0] for more in (0, 0.001)]
    assert statuses == [200, 422]


@pytest.mark.parametrize(("name", "copies"), [("multiclass", 9000), ("encoded", 1)])
def test_slow_requests_hold_up_no_other(serving, monkeypatch, name, copies):
    started, go_on, original = threading.Semaphore(0), threading.Event(), ModelAnswers.predictions

    def predictions(self, query):
        if query.texts[0] == "slow":
            started.release()
            assert go_on.wait(60)
        return original(self, query)

    monkeypatch.setattr(ModelAnswers, "predictions", predictions)
    port = serving(stored(name))
    with ThreadPoolExecutor(4) as pool, begun(port, "Content-Length: 9"):
        slow = [pool.submit(ask, port, {"texts": ["slow"] * copies}) for _ in range(4)]
        assert all(started.acquire(timeout=60) for _ in slow)
        assert ask(port, {"texts": ["quick"]})[0] == 200
        assert not any(request.done() for request in slow)
        go_on.set()
    assert [request.result()[0] for request in slow] == [200] * 4


def test_a_failure_logs_no_text(serving, monkeypatch, capsys, caplog):
    monkeypatch.setattr(ModelAnswers, "predictions", lambda _, query: {}[query.texts[0]])
    assert ask(serving(stored("multiclass")), {"texts": ["a secret"]})[0] == 500
    logged = capsys.readouterr().err + caplog.text
    assert "KeyError" in logged
    assert "secret" not in logged


def test_it_follows_each_way_to_replace_a_file_and_outlasts_bad_ones(tmp_path, capsys, monkeypatch):
    path, new = tmp_path / "model.textnn", tmp_path / "new"
    shutil.copy(STORED / "multiclass.textnn", path)
    watched = WatchedModel(str(path), None, SILENT)

    def settled():
        for _ in range(4):
            watched.look()
        return watched.answers.model.task.name, bool(watched.answers.info["server"]["problem"])

    first = watched.answers
    assert (settled(), watched.answers) == (("multiclass", False), first)
    shutil.copy(STORED / "regression.textnn", new).replace(path)
    assert settled() == ("regression", False)
    whole = (STORED / "multilabel.textnn").read_bytes()
    for damaged in (b"", whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1])):
        path.write_bytes(damaged)
        assert settled() == ("regression", True)
    assert capsys.readouterr().err.count("Keeping the old model") == 1
    assert len(watched.answers.model.predict(TEXTS)) == len(TEXTS)
    path.unlink()
    assert settled() == ("regression", True)
    path.write_bytes(whole)
    assert settled() == ("multilabel", False)
    for name in ("multiclass", "regression"):
        new.symlink_to(STORED / f"{name}.textnn")
        new.replace(path)
        assert settled() == (name, False)

    monkeypatch.setattr(watching, "_RETRY_SECONDS", 0)
    path.unlink()
    path.write_bytes(whole)
    with monkeypatch.context() as short_of_memory:
        short_of_memory.setattr(watching, "warmed", lambda _: bytes(1 << 60))
        assert settled() == ("regression", True)
    assert settled() == ("multilabel", False)


def test_what_stops_it_from_starting(cli):
    assert "no such model" in cli("serve", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = "-m", STORED / "multiclass.textnn", "--port", taken.getsockname()[1]
        assert "Address already in use. Choose" in cli("serve", *options, status=1).stderr
        assert "holds no encoder" in cli("serve", *options, "--use-encoder=always", status=1).stderr


@contextmanager
def process(path, *options):
    command = [*COMMAND, "serve", "-m", path, "--port", "0", *options]
    with Popen(command, stderr=PIPE, stdout=PIPE, text=True) as server:
        try:
            address, _, port = server.stderr.readline().rpartition(":")
            assert address == "Listening on http://127.0.0.1"
            yield server, int(port)
        finally:
            server.kill()


def test_a_process_switches_under_load_and_finishes_its_requests_at_sigterm(tmp_path):
    path, body = tmp_path / "model.textnn", b'{"texts": ["a secret"]}'
    shutil.copy(STORED / "multiclass.textnn", path)
    expected = pytest.approx(textnn.load(STORED / "regression.textnn").predict(["a secret"])[0])

    def until_switched(port):
        for _ in range(100_000):
            status, answer = ask(port, body)
            assert status == 200
            if answer["predictions"] == [expected]:
                return True
        return False

    with process(path, "--allow-host", "API.example.com") as (server, port):
        assert [ask(port, body, Host=f"{n}.example.com")[0] for n in ("api", "www")] == [200, 403]
        with ThreadPoolExecutor(2) as pool:
            switched = pool.map(until_switched, [port] * 2)
            shutil.copyfile(STORED / "regression.textnn", path)
            assert all(switched)
        assert ask(port, path="/predict?text=secret")[0] == 405
        assert ask(port, {"secret": ["secret"]})[0] == 422
        length = f"Content-Length: {len(body)}"
        with begun(port, length, "Connection: Upgrade", "Upgrade: h2c") as link:  # as from Java
            link.sendall(body)
            assert read(HTTPResponse(link))[0] == 200
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as pooled:
            for headers in {}, {"Connection": "Upgrade", "Upgrade": "h2c"}, {}:
                pooled.request("POST", "/predict", body, headers)
                assert read(pooled.getresponse())[0] == 200
        with begun(port, length, "Expect: 100-continue") as link:
            assert link.recv(99).startswith(b"HTTP/1.1 100")  # so the request is in hand
            os.kill(server.pid, signal.SIGTERM)
            with suppress(ConnectionError):
                while True:
                    ask(port, path="/health")
            link.sendall(body)
            assert read(HTTPResponse(link)) == answer_of(path, [expected])
        assert server.communicate() == ("", f"Switched to the new {path}\n")
        assert server.returncode == 0


def test_a_slow_client_cannot_keep_it_from_stopping():
    with (
        process(STORED / "multiclass.textnn", "--stop-timeout", "1") as (server, port),
        begun(port, "Content-Length: 99", "Expect: 100-continue") as link,
    ):
        assert link.recv(99).startswith(b"HTTP/1.1 100")
        link.sendall(b" ")
        server.terminate()
        assert read(HTTPResponse(link)) == (503, {"error": "the server was stopped"})
        assert "Traceback" not in server.communicate(timeout=20)[1]
        assert server.returncode == 0


def test_records_and_several_targets(serving):
    model = FORMATS / "3/records.textnn"
    records = [{"text": "fire", "tier": "gold", "amount": "1.500,5"}, {"amount": 3}, {}]
    port = serving(WatchedModel(str(model), None, SILENT).answers)
    status, answer = ask(port, {"records": records})
    expected = textnn.load(model).top(records)
    assert status == 200 and [[one["label"] for one in row] for row in answer["predictions"]] == [
        [label for label, _ in row] for row in expected
    ]
    assert answer["predictions"][2][0] == {"target": "team", "label": None, "probability": None}
    for body, cause in [
        ({"records": [{"text": "fire", "tier": "gold"}]}, "no column 'amount'"),
        ({"texts": ["fire"]}, "no column 'tier'"),
        ({"records": [records[0] | {"amount": "lots"}]}, "record number 0: 'amount' holds 'lots'"),
        ({"texts": [], "records": []}, "or else records"),
    ]:
        status, answer = ask(port, body)
        assert status == 422 and cause in answer["error"]
    route = ask(port, path="/openapi.json")[1]["paths"]["/predict"]["post"]
    keys = route["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert list(keys["records"]["anyOf"][0]["items"]["properties"]) == ["text", "tier", "amount"]


def test_a_text_model_takes_records_too(serving):
    port = serving(stored("multiclass"))
    records = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]
    assert ask(port, {"records": records}) == ask(port, {"texts": TEXTS})


@pytest.mark.parametrize("name", ["2/multiclass", "2/encoded", "3/html", "3/records"])
def test_half_an_emoji_is_read_as_python_reads_it(serving, name):
    path, cut = FORMATS / f"{name}.textnn", "my card\ud83d was charged \ude00 \U0001f600"
    port, model = serving(WatchedModel(str(path), None, SILENT).answers), textnn.load(path)
    queries = [{"records": [{"text": cut, "tier": cut, "amount": 3, cut: [cut]}]}]
    for query in queries + ([] if model.inputs else [{"texts": [cut, "\ud83d"]}]):
        expected = model.top(*query.values())
        for body in query, json.dumps(query, ensure_ascii=False).encode(errors="surrogatepass"):
            found = ask(port, body)[1]["predictions"]
            assert [[(one["label"], one["probability"]) for one in row] for row in found] == [
                [(label, pytest.approx(p, rel=1e-5)) for label, p in row] for row in expected
            ]


def test_only_its_own_names_and_addresses_are_answered(serving):
    port = serving(stored("multiclass"))
    for host in "LocalHost.:80", "a.localhost", "10.0.0.7:8000", "[::1]:1", "api.example.com", "":
        assert ask(port, path="/health", Host=host)[0] == 200, host
    for host in "localhost.other.test", "127.0.0.1.other.test", "notexample.com", "a@localhost":
        assert ask(port, path="/info", Host=host)[0] == 403, host
    status, said = ask(port, {"texts": ["a"]}, Host="other.test:8000")
    assert status == 403 and said["error"].endswith("start it with --allow-host other.test")


def test_an_open_server_takes_any_name_unless_it_is_given_some():
    def check(allowed, host, address):
        hosts.host_check(hosts.patterns(allowed, host, address))("my_service:8000")

    check([], "0.0.0.0", "0.0.0.0")
    check(["*"], "::1", "::1")
    check([], "my_service", "127.0.1.1")
    for refusing in (["other"], "0.0.0.0", "0.0.0.0"), ([], "::1", "::1"):
        with pytest.raises(Exception, match="--allow-host my_service"):
            check(*refusing)
    with pytest.raises(TextnnError, match="--allow-host takes a name"):
        check(["https://example.com"], "::1", "::1")


def test_it_suits_a_proxy(serving):
    port = serving(stored("multiclass"))
    assert ask(port, {"texts": TEXTS}, "/predict/") == ask(port, {"texts": TEXTS})
    assert ask(port, path="/health/") == (200, {"status": "ok"})
    assert configured(Application(stored, LIMIT, [])).timeout_keep_alive > 600


def test_the_metrics_count_what_was_answered(monkeypatch):
    with in_thread() as (current, port):
        current[0] = stored("multiclass")
        texts = [TEXTS[0], TEXTS[0], ""]
        answer = ask(port, {"texts": texts, "k": 3})[1]
        best = answer["predictions"][0][0]["label"]
        ask(port, {"texts": texts, "score": "returns"})
        ask(port, {"texts": texts, "k": 0})
        ask(port, path="/nowhere")
        assert counted(port, "labels_total") == counted(port, "labels_total", label=best) == 2
        assert (counted(port, "texts_total"), counted(port, "unanswered_texts_total")) == (6, 2)
        for route, status, count in ("/predict", 200, 2), ("/predict", 422, 1), ("other", 404, 1):
            assert counted(port, "requests_total", route=route, status=str(status)) == count
        assert counted(port, "request_duration_seconds_count", route="/predict") == 3
        assert counted(port, "model_info", model=answer["model"]) == 1

        current[0] = stored("regression")
        ask(port, {"texts": texts})
        assert (counted(port, "texts_total"), counted(port, "unanswered_texts_total")) == (9, 3)
        assert counted(port, "model_info", model=answer["model"]) == 0

        monkeypatch.setattr(metrics, "MAX_LABELS", 2)
        current[0] = WatchedModel(str(FORMATS / "3/records.textnn"), None, SILENT).answers
        ask(port, {"records": [{"text": "fire", "tier": "gold", "amount": 3}, {}]})
        assert counted(port, "unanswered_texts_total", target="team") == 1
        assert counted(port, "labels_total", target="team", label="desk") == 1
        assert counted(port, "labels_total", target="priority", label="(other)") == 1


@pytest.fixture
def endless(monkeypatch):
    """Make each request's work go on, piece by piece, until the event is set."""
    begun_on, may_end = [], threading.Event()

    def predictions(_, query):
        begun_on.append(query.texts[0])
        while not may_end.wait(0.001):
            yield [[]]

    monkeypatch.setattr(ModelAnswers, "predictions", predictions)
    yield begun_on, may_end
    may_end.set()


def posted(port, text, size):
    link = begun(port, f"Content-Length: {size}")
    link.sendall(json.dumps({"texts": [text]}).encode().ljust(size))
    return link


def test_work_stops_or_never_starts_once_its_client_has_left(serving, endless):
    port, (begun_on, _) = serving(stored("encoded")), endless
    before = counted(port, "requests_total", status="499")
    with posted(port, "long", LIMIT), posted(port, "short", 99):
        until(lambda: len(begun_on) == 2)
        with posted(port, "waiting", LIMIT):
            until(lambda: counted(port, "held_bytes") == 2 * LIMIT + 99)
        until(lambda: counted(port, "held_bytes") == LIMIT + 99)
    until(lambda: counted(port, "requests_total", status="499") == before + 3)
    assert (sorted(begun_on), counted(port, "held_bytes")) == (["long", "short"], 0)


def test_an_encoder_gets_a_request_in_small_pieces():
    query = messages.Query(texts=["my card was charged twice " * 40] * 100)
    assert max(map(len, stored("encoded").predictions(query))) < 20
    assert [*map(len, stored("encoded", "never").predictions(query))] == [100]


def test_large_requests_take_turns_and_too_many_get_503(endless, monkeypatch):
    monkeypatch.setattr(load, "HELD_BODIES", 3)
    monkeypatch.setattr(load, "LEAST_HELD_BYTES", 0)
    begun_on, may_end = endless
    with in_thread() as (current, port), begun(port, f"Content-Length: {LIMIT}"):
        current[0], links = stored("encoded"), []
        for number in range(3):
            links.append(posted(port, str(number), LIMIT))
            until(lambda: counted(port, "held_bytes") == len(links) * LIMIT)
        refusal, _ = fetch(port, b" " * LIMIT)
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
        links.append(posted(port, "short", 99))
        until(lambda: len(begun_on) == 2)
        assert sorted(begun_on) == ["0", "short"]
        may_end.set()
        for link in links:
            with link:
                assert read(HTTPResponse(link))[0] == 200
        assert begun_on[2:] == ["1", "2"]


def test_an_answer_is_held_until_its_client_takes_it(serving):
    port, body = serving(stored("multiclass")), json.dumps({"texts": ["a"] * 40_000, "k": 6})
    with begun(port, f"Content-Length: {len(body)}") as link:
        link.sendall(body.encode())
        (response := HTTPResponse(link)).begin()
        assert counted(port, "held_bytes") == response.length
        assert len(read(response)[1]["predictions"]) == 40_000
    until(lambda: counted(port, "held_bytes") == 0)


def test_a_long_category_is_not_kept(serving):
    port = serving(WatchedModel(str(FORMATS / "3/records.textnn"), None, SILENT).answers)
    plain = ask(port, {"records": [{"text": "fire", "tier": "gold", "amount": 3}]})
    cached = input_columns._key.cache_info()
    assert (
        ask(port, {"records": [{"text": "fire", "tier": "gold".ljust(9999), "amount": 3}]}) == plain
    )
    assert input_columns._key.cache_info() == cached
