"""A server on loopback that stands in for a model, a URL or an MCP server."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Reply:
    # They may never end.
    chunks: Iterable[bytes]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


# Takes the request's JSON, or None if it has no body.
Answer = Callable[[Any], Reply]


def as_json(value: object) -> Reply:
    return Reply([json.dumps(value).encode()])


def chat(text: str = "", calls: int = 0) -> Reply:
    """A reply in Chat Completions, with that many calls of the tool `ping`."""
    asked = [{"id": f"c{n}", "type": "function", "function": {"name": "ping", "arguments": "{}"}} for n in range(calls)]
    message = {"role": "assistant", "content": text, "tool_calls": asked}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return as_json({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 10}})


def events(chunks: Iterable[bytes]) -> Reply:
    return Reply(chunks, headers={"Content-Type": "text/event-stream"})


def token(text: str, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def embedder(dimensions: int) -> Answer:
    def answer(request: Any) -> Reply:
        vectors = ([1 + (len(text) + n) % 7 for n in range(dimensions)] for text in request["input"])
        return as_json({"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]})

    return answer


def model(url: str, more: str = "") -> str:
    """The declaration of the resource `ai`, which asks this server once."""
    return f'resource ai: openai {{ name: "m", baseUrl: "{url}", retry: {{ attempts: 1 }}, {more} }}\n'


@contextmanager
def serving(answer: Answer) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            # Hanging up is how Flow refuses a reply.
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null"))
            self.send_response(reply.status)
            for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in reply.chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

        do_POST = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
