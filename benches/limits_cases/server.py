"""`flow serve`. The cost is that of the whole server, which must stay healthy and then stop cleanly."""

import json
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection

from .harness import MIB, Bench, Cases, Outcome

CASES = Cases()
FLOWS = """
flow take(value: json?) {}
flow files(files: [file]) {}
flow rest() { node pause: sleep { duration: 1h } }
flow gate() { node gate: approval { message: "Go on?" } }
"""
TAKE = "/flows/take/runs"

Answered = tuple[int, str]


def send(port: int, path: str, body: object = None, headers: dict[str, str] | None = None) -> Answered:
    """A POST if there is a body, which is bytes or else sent as JSON."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        # A server may answer and hang up before it has read all.
        with suppress(ConnectionError):
            all_headers = {"Content-Type": "application/json", **(headers or {})}
            connection.request("GET" if body is None else "POST", path, content, all_headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def serving(bench: Bench, ask: Callable[[int], Answered], *options: str) -> Outcome:
    server = bench.start("serve", bench.write("main.flow", FLOWS), "--listen", "127.0.0.1:0", *options)
    try:
        while server.poll() is None and "\n" not in bench.printed(".out"):
            time.sleep(0.01)
        port = int(bench.printed(".out").strip().rstrip("/").rpartition(":")[2])
        status, text = ask(port)
        trouble = None if send(port, "/health")[0] == 200 else "the server is not healthy afterwards"
    except (OSError, ValueError) as error:
        status, text, trouble = 0, "", f"the server gave no answer: {error}"
    finally:
        server.terminate()
    ended = bench.finish(server)
    trouble = ended.crash or trouble or (f"the server exited with {ended.status}" if ended.status else None)
    return replace(ended, status=status, text=text, crash=trouble)


def deciding(port: int, decision: dict[str, str]) -> Answered:
    run = json.loads(send(port, "/flows/gate/runs", {})[1])
    return send(port, f"/runs/{run['id']}/approvals/{run['approvals'][0]['id']}/approve", decision)


@CASES.refusal("a request's body", "limit of 32 MiB", status=413)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, TAKE, {"value": "a" * (32 * MIB)}))


@CASES.refusal("a request's head", "", status=431)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, "/flows", headers={"X-Long": "a" * MIB}))


@CASES.refusal("items in a request", "larger than 256 MiB", status=400)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, TAKE, b'{"value": [' + b"0," * (15 * MIB) + b"0]}"))


@CASES.refusal("items in an MCP request", "larger than 256 MiB", status=400)
def _(bench: Bench) -> Outcome:
    call = b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "take", "arguments": {"value": ['
    headers = {"Accept": "application/json, text/event-stream"}
    return serving(bench, lambda port: send(port, "/mcp", call + b"0," * (15 * MIB) + b"0]}}}", headers))


@CASES.refusal("nesting in a request's value", "nested more than 100 deep", status=422)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, TAKE, b'{"value": ' + b"[" * 101 + b"]" * 101 + b"}"))


@CASES.refusal("nesting in a request's JSON", "recursion limit", status=400)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, TAKE, b'{"value": ' + b"[" * MIB))


@CASES.refusal("files in a request", "at most 1000 files", status=422)
def _(bench: Bench) -> Outcome:
    files = [{"name": f"{n}.txt", "text": "a"} for n in range(1001)]
    return serving(bench, lambda port: send(port, "/flows/files/runs", {"files": files}))


@CASES.refusal("runs at work", "TOO_MANY_RUNS", status=429)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: [send(port, "/flows/rest/runs?wait=false", {}) for _ in range(1001)][-1])


@CASES.refusal("an `Idempotency-Key`", "from 1 to 255", status=400)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, TAKE, {}, {"Idempotency-Key": "k" * 256}))


@CASES.refusal("a list's `limit`", "from 1 to 1000", status=400)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: send(port, "/runs?limit=1001"))


@CASES.refusal("a decision's `by`", "200", status=422)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: deciding(port, {"by": "b" * 201}))


@CASES.refusal("a decision's `comment`", "100000", status=422)
def _(bench: Bench) -> Outcome:
    return serving(bench, lambda port: deciding(port, {"comment": "c" * 100_001}))


@CASES.growth("requests that each start a run", 50, status=200)
def _(bench: Bench, size: int) -> Outcome:
    return serving(bench, lambda port: max(send(port, TAKE, {"value": n}) for n in range(size)))


@CASES.growth("runs that wait for a person", 50, status=202)
def _(bench: Bench, size: int) -> Outcome:
    return serving(bench, lambda port: max(send(port, "/flows/gate/runs", {}) for _ in range(size)))
