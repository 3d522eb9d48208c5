"""The generated configuration on real HAProxy."""

import asyncio
import hashlib
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files

import aiohttp
import bcrypt
import grpc
import httpx
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from koptan.proxy import logins
from koptan.proxy.configuration import Rules
from koptan.sandbox import tools
from koptan.sandbox.process import free_port, listening, run, wait_for
from tests.support.servers.app_proxy import app_proxy

LOGIN = ("team", "pä:ss word")
LOGINS = {"team": bcrypt.hashpw(LOGIN[1].encode(), bcrypt.gensalt(4)).decode()}


class App:
    """Answers /status/N with N, and most other paths with what it was sent."""

    def __init__(self):
        self.port, self.loop = free_port(), asyncio.new_event_loop()
        self.is_held, self.go_on = threading.Event(), threading.Event()
        self.runner = web.ServerRunner(web.Server(self.answer, loop=self.loop), shutdown_timeout=1)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.call(self.runner.setup())
        self.call(web.TCPSite(self.runner, "127.0.0.1", self.port).start())

    def call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    async def answer(self, request):
        if request.path.startswith("/status/"):
            await asyncio.sleep(float(request.query.get("after", 0)))
            return web.Response(status=int(request.path[-3:]), text="the app's own")
        if request.path == "/socket":
            await (socket_ := web.WebSocketResponse()).prepare(request)
            async for message in socket_:
                await socket_.send_str(message.data.upper())
            return socket_
        if request.path == "/stream":
            await (response := web.StreamResponse()).prepare(request)
            await response.write(b"first\n")
            self.is_held.set()
            await asyncio.to_thread(self.go_on.wait, 60)
            await response.write(b"second\n")
            return response
        digest = hashlib.sha256()
        async for chunk in request.content.iter_any():
            digest.update(chunk)
        headers = {name.lower(): request.headers.getall(name) for name in request.headers}
        return web.json_response({"headers": headers, "body": digest.hexdigest()})


@pytest.fixture
def app():
    app = App()
    yield app
    app.go_on.set()
    app.call(app.runner.cleanup())
    app.loop.call_soon_threadsafe(app.loop.stop)


@pytest.fixture
def proxy(tmp_path, app):
    with app_proxy(tmp_path, app.port) as proxy:
        yield proxy


@pytest.fixture
def protected(tmp_path, app):
    with app_proxy(tmp_path, app.port, Rules("shop/staging", logins=LOGINS)) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def http():
    """Each request has a new connection and no cookies, as a new visitor's."""
    with httpx.Client(timeout=30, limits=httpx.Limits(max_keepalive_connections=0)) as client:
        client.event_hooks["response"] = [lambda _: client.cookies.clear()]
        yield client


def traffic(http, proxy):
    return http.get(f"{proxy.stats_url}/traffic?minutes=60").json()


def test_the_clients_address_and_scheme_pass_unchanged(http, proxy):
    sent = {"x-forwarded-for": "203.0.113.9, 10.0.0.2", "x-forwarded-proto": "https", "host": "a.b"}
    sent |= {f"x-long-{number}": "x" * 8000 for number in range(7)}
    sent |= {f"x-{number}": "x" for number in range(105)}
    seen = http.get(proxy.url, headers=sent).json()["headers"]
    assert {name: seen[name] for name in sent} == {name: [value] for name, value in sent.items()}
    assert http.get(proxy.url).json()["headers"]["x-forwarded-for"] == ["127.0.0.1"]


def test_a_large_upload_passes_and_is_not_held_in_memory(http, proxy):
    chunk, digest = bytes(range(256)) * 4096, hashlib.sha256()
    for _ in range(100):
        digest.update(chunk)
    answer = http.post(proxy.url, content=(chunk for _ in range(100)))
    assert answer.json()["body"] == digest.hexdigest()
    assert proxy.haproxy().memory_info().rss < 50 * 2**20


def test_a_stream_arrives_as_it_is_sent_and_outlasts_a_reload(http, proxy, app):
    with http.stream("GET", f"{proxy.url}/stream") as answer:
        lines = answer.iter_lines()
        assert next(lines) == "first"
        proxy.change(Rules(noindex=True))
        app.go_on.set()
        assert list(lines) == ["second"]


async def test_a_websocket_passes_with_and_without_a_password(protected):
    async with aiohttp.ClientSession(headers={logins.HEADER: ":".join(LOGIN)}) as session:
        for url in (protected.url, protected.gate_url):
            async with session.ws_connect(f"{url}/socket") as socket_:
                await socket_.send_str("hello")
                assert await socket_.receive_str() == "HELLO"


def test_grpc_passes_with_its_streams_and_trailers(tmp_path, http):
    def shout(requests, context):
        yield from (request.upper() for request in requests)
        context.abort(grpc.StatusCode.NOT_FOUND, "no more")

    handlers = {"Shout": grpc.stream_stream_rpc_method_handler(shout)}
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("t", handlers)]
    )
    port = server.add_insecure_port(f"127.0.0.1:{free_port()}")
    server.start()
    login = {"ci": bcrypt.hashpw(b"plain", bcrypt.gensalt(4)).decode()}
    with app_proxy(tmp_path, port, Rules(logins=login)) as proxy:
        for number in (proxy.port, proxy.gate_port):
            with grpc.insecure_channel(f"127.0.0.1:{number}") as channel:
                call = channel.stream_stream("/t/Shout")
                answers = call(iter([b"a", b"b"]), 30, [(logins.HEADER.lower(), "ci:plain")])
                assert [next(answers), next(answers)] == [b"A", b"B"]
                assert (answers.code(), answers.details()) == (grpc.StatusCode.NOT_FOUND, "no more")
        assert traffic(http, proxy)["total"]["statuses"] == [0, 2, 0, 0, 0]
    server.stop(0)


@contextmanager
def echo_server():
    class Echo(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"+" + self.request.recv(100))

    with socketserver.TCPServer(("127.0.0.1", free_port()), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_what_is_not_http_passes_as_it_is_but_never_the_gate(tmp_path, http):
    def exchange(port, sent):
        with socket.create_connection(("127.0.0.1", port), 30) as connection:
            connection.sendall(sent)
            return connection.recv(100)

    with echo_server() as port, app_proxy(tmp_path, port, Rules(logins=LOGINS)) as proxy:
        for sent in (b"*1\r\n$4\r\nPING\r\n", b"\x16\x03\x01\x00\x05hello"):
            assert exchange(proxy.port, sent) == b"+" + sent
            assert exchange(proxy.gate_port, sent).startswith(b"HTTP/1.1 400")
        assert sum(traffic(http, proxy)["total"]["statuses"]) == 0


def test_requests_are_counted_by_class_and_latency_across_a_reload(http, proxy):
    with httpx.Client(base_url=proxy.url) as kept_alive:
        for status in (200, 204, 302, 404, 500, 503):
            assert kept_alive.get(f"/status/{status}").status_code == status
    wait_for(proxy.can_hand_over, "HAProxy to settle", 60)
    proxy.change(Rules(maintenance="Soon"))
    wait_for(lambda: sum(traffic(http, proxy)["total"]["statuses"]) == 6, "the tables", 30, 0.02)
    http.get(f"{proxy.url}/status/200?after=0.11")
    assert http.get(proxy.gate_url).status_code == 503

    counted = traffic(http, proxy)
    total, minutes = counted["total"], counted["minutes"]
    assert total["statuses"] == [0, 3, 1, 1, 2]
    assert sum(total["latencies"]) == 7 and sum(total["latencies"][5:]) >= 1
    for part in total:
        by_minute = zip(*(one[part] for one in minutes.values()), strict=True)
        assert list(map(sum, by_minute)) == total[part]
    assert all(0 <= counted["now"] - int(minute) < 600 for minute in minutes)
    families = text_string_to_metric_families(http.get(f"{proxy.stats_url}/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}
    assert samples["koptan_app_requests_total", "5xx"] == 2
    assert samples["koptan_app_request_duration_seconds_bucket", "+Inf"] == 7
    assert samples["koptan_app_request_duration_seconds_bucket", "0.1"] <= 6


def test_an_app_that_is_down_counts_as_failing(tmp_path, http):
    with app_proxy(tmp_path, free_port()) as proxy:
        assert http.get(proxy.url).status_code == 503
        assert traffic(http, proxy)["total"]["statuses"] == [0, 0, 0, 0, 1]


def test_maintenance_is_a_503_whose_message_stays_text(http, proxy):
    message = "<b>Back</b> at 12 % \"${POD_IP}\" %[src] 'é'\n  http-request allow"
    proxy.change(Rules(maintenance=message, retry_after=120, logins=LOGINS))
    answer = http.post(f"{proxy.gate_url}/orders", auth=LOGIN)
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "120")
    assert "&lt;b&gt;Back&lt;/b&gt; at 12 % &quot;${POD_IP}&quot; %[src] &#x27;é" in answer.text
    assert http.get(proxy.url).status_code == 200  # for callers in the cluster


def test_a_gate_that_has_no_logins_yet_lets_nobody_in(http, proxy):
    assert http.get(proxy.gate_url, auth=LOGIN).status_code == 503


def test_only_the_password_opens_the_gate(http, protected):
    url = protected.gate_url
    assert http.get(url, auth=LOGIN).status_code == 200
    refused = [
        http.get(url),
        http.get(url, auth=("team", "")),
        http.get(url, auth=("team", LOGINS["team"])),
        http.get(url, auth=("other", LOGIN[1])),
        http.get(url, headers={"Authorization": "Bearer x"}),
        http.get(url, headers={"Authorization": "Basic"}),
        http.get(url, headers={logins.HEADER: ""}),
        http.get(url, headers={logins.HEADER: "team:wrong"}),
    ]
    assert [answer.status_code for answer in refused] == [401] * len(refused)
    assert refused[0].headers["www-authenticate"].startswith("Basic ")
    assert not any("set-cookie" in answer.headers for answer in refused)
    assert traffic(http, protected)["total"]["statuses"] == [0, 1, 0, 0, 0]


def test_the_app_gets_its_own_authorization_and_never_the_password(http, protected):
    url, header = protected.gate_url, {logins.HEADER: ":".join(LOGIN).encode()}
    for _ in ("checked", "remembered"):
        first = http.get(url, auth=LOGIN)
        assert "authorization" not in first.json()["headers"]
    assert first.headers["cache-control"] == "private"
    cookie = first.headers["set-cookie"].partition(";")[0]
    for own in ("Bearer a, b", "Basic YTpi"):
        for way_in in (header, {"Cookie": cookie}):
            seen = http.get(url, headers={**way_in, "Authorization": own}).json()["headers"]
            assert seen["authorization"] == [own]
            assert not seen.keys() & {"cookie", logins.HEADER.lower()}
    seen = http.get(url, auth=LOGIN, headers={"Cookie": f"a=1; {cookie}; b=2"}).json()["headers"]
    assert (seen["cookie"], seen.get("authorization")) == (["a=1; b=2"], None)


def test_a_new_password_ends_the_old_one_and_its_cookies(http, protected):
    url = protected.gate_url
    cookie = {"Cookie": http.get(url, auth=LOGIN).headers["set-cookie"].partition(";")[0]}
    line = run(
        [tools.program("htpasswd"), "-niB", "ci"], env=tools.libraries("htpasswd"), stdin=b"n"
    )
    protected.change(Rules("shop/staging", logins=logins.parse(line, "login")))
    assert http.get(url, auth=LOGIN).status_code == 401
    assert http.get(url, headers=cookie).status_code == 401
    assert http.get(url, auth=("ci", "n")).status_code == 200


def test_guesses_are_limited_and_do_not_lock_out_the_known_login(http, protected):
    assert http.get(protected.gate_url, auth=LOGIN).status_code == 200

    def is_limited():
        return http.get(protected.gate_url, auth=("team", "guess")).status_code == 429

    wait_for(is_limited, "a 429", 60, 0)
    assert http.get(protected.gate_url, auth=LOGIN).status_code == 200


def test_no_guess_locks_out_a_second_login_or_a_cookie(tmp_path, http, app):
    hashed = bcrypt.hashpw(b"pw", bcrypt.gensalt(4)).decode()
    with app_proxy(tmp_path, app.port, Rules(logins=LOGINS | {"ci": hashed, "ana": hashed})) as one:
        url, known = one.gate_url, [LOGIN, ("ci", "pw")]
        given = [http.get(url, auth=login).headers["set-cookie"] for login in known]
        cookie = {"Cookie": given[0].partition(";")[0]}
        wait_for(lambda: http.get(url, auth=("ci", "guess")).status_code == 429, "a 429", 60, 0)
        for _ in range(10):
            assert [http.get(url, auth=login).status_code for login in known] == [200, 200]
            seen = http.get(url, auth=("ana", "pw"), headers=cookie).json()["headers"]
            assert "authorization" not in seen
            seen = http.get(url, auth=("a", "b"), headers=cookie).json()["headers"]
            assert seen["authorization"] == ["Basic YTpi"]
        assert http.get(url, auth=("team", "pw")).status_code in (401, 429)


def test_the_last_of_as_many_logins_as_are_allowed_passes(tmp_path, http, app):
    users = [f"user{number}" for number in range(logins.MAX_LOGINS)]
    with app_proxy(tmp_path, app.port, Rules(logins=dict.fromkeys(users, LOGINS["team"]))) as one:
        login = (users[-1], LOGIN[1])
        cookie = {"Cookie": http.get(one.gate_url, auth=login).headers["set-cookie"].split(";")[0]}
        seen = http.get(one.gate_url, auth=(users[-2], LOGIN[1]), headers=cookie).json()["headers"]
        assert "authorization" not in seen


@pytest.mark.parametrize("is_https", [False, True])
def test_a_redirect_keeps_the_path_and_needs_no_password(tmp_path, http, app, is_https):
    moved = {"redirect_from": ["www.a.test", "b.test"], "redirect_to": "a.test:8443"}
    rules = Rules(logins=LOGINS, noindex=True, redirects_to_https=is_https, **moved)
    with app_proxy(tmp_path, app.port, rules) as proxy:
        for url in (proxy.url, proxy.gate_url):
            answer = http.post(f"{url}/x%20y?q=1", headers={"Host": "WWW.a.test:8080"})
            scheme = "https" if is_https else "http"
            assert answer.status_code == 308
            assert answer.headers["location"] == f"{scheme}://a.test:8443/x%20y?q=1"
            answer = http.get(url, headers={"Host": "b.test", "X-Forwarded-Proto": "https"})
            assert answer.headers["location"] == "https://a.test:8443/"
            answer = http.get(url, auth=LOGIN, headers={"Host": "a.test"})
            assert (answer.status_code, answer.headers["x-robots-tag"]) == (
                200,
                "noindex, nofollow",
            )


def test_a_drain_lets_a_request_end_and_then_the_proxy_does(http, proxy, app):
    with http.stream("GET", f"{proxy.url}/stream") as answer:
        assert app.is_held.wait(30)
        proxy.drain()
        wait_for(lambda: not listening(proxy.port), "the port to close", 30, 0.02)
        app.go_on.set()
        assert answer.read() == b"first\nsecond\n"
    assert proxy.daemon.process.wait(30) == 0


def test_the_script_passes_shellcheck():
    assert run([tools.program("shellcheck"), str(files("koptan.proxy") / "run.sh")]) == ""
