"""Models, agents, URLs and MCP servers."""

import itertools
import json
from typing import Any

from .harness import MIB, Bench, Cases, Outcome, lines, prose
from .stand_in import Answer, Reply, as_json, chat, events, model, token

CASES = Cases()
TOO_LARGE = "larger than the limit of 64 MiB"
PING = '/// Answers.\nflow ping() -> string { output: "pong" }\n'


def asking(bench: Bench, answer: Answer, node: str, output: str = "true", settings: str = "") -> Outcome:
    """`node` is a kind with its opening brace and any fields besides `ai` and `prompt`."""
    main = f'flow main() -> json {{\nnode ask: {node}\nai <- ai, prompt: "Go." }}\noutput: {output}\n}}'
    return bench.run(model(bench.stand_in(answer), settings) + PING + main)


def fetching(bench: Bench, reply: Reply, kind: str = "http") -> Outcome:
    return bench.run(f'flow main() {{ node get: {kind} {{ url: "{bench.stand_in(lambda _: reply)}" }} }}')


@CASES.refusal("a URL's endless reply", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return fetching(bench, Reply(itertools.repeat(b"a" * MIB)))


@CASES.refusal("items in a URL's JSON", "larger than 256 MiB")
def _(bench: Bench) -> Outcome:
    return fetching(bench, Reply([b"[", b"0," * (30 * MIB), b"0]"]), "http<json>")


@CASES.refusal("redirects", "redirects more than 10 times")
def _(bench: Bench) -> Outcome:
    return fetching(bench, Reply([], 302, {"Location": "/again"}))


@CASES.refusal("a model's endless reply", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: Reply(itertools.repeat(b" " * MIB)), "llm {")


@CASES.refusal("a model's endless stream", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: events(itertools.repeat(token("word " * 200) * 100)), "llm { stream: true")


@CASES.refusal("a stream's endless line", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: events(itertools.repeat(b"data: " * 10_000)), "llm { stream: true")


@CASES.refusal("values in a typed reply", "at most 1000000 values")
def _(bench: Bench) -> Outcome:
    reply = chat("[" + "0," * (30 * MIB) + "0]")
    return asking(bench, lambda _: reply, "llm<[int]> { repairs: 0")


@CASES.refusal("nesting in a typed reply", "at most 128 levels")
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: chat("[" * MIB + "]" * MIB), "llm<json> {")


@CASES.refusal("tool calls in a reply", "more than 1000 tool calls")
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: chat(calls=1001), "agent { tools <- [ping]")


@CASES.refusal("tool calls in a round", "one round runs at most 64 calls", status=0)
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: chat(calls=65), "agent { tools <- [ping], maxIterations: 1", "ask.toolsCalled[64]")


@CASES.refusal("an agent that is never done", '"maxIterations"', status=0)
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: chat(calls=1), "agent { tools <- [ping]", "ask.stopReason")


@CASES.refusal("`tokenBudget`", "BUDGET_EXCEEDED")
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: chat(calls=1), "agent { tools <- [ping], tokenBudget: 50")


@CASES.refusal("tools for OpenAI", "at most 128 tools")
def _(bench: Bench) -> Outcome:
    tools = lines("/// A tool.\nflow t#() {}", 129)
    agent = f'node ask: agent {{ ai <- ai, prompt: "Go.", tools <- [{lines("t#", 129)}] }}'
    return bench.check(f'resource ai: openai {{ name: "m", apiKey: secret("KEY") }}\n{tools}flow main() {{ {agent} }}')


@CASES.refusal("fallbacks", "more than 100 fallbacks")
def _(bench: Bench) -> Outcome:
    url = bench.stand_in(lambda _: chat("Yes."))
    spares = lines(f'resource m#: openai {{ name: "m", baseUrl: "{url}", fallback <- [m^, m^] }}', 10)
    first = model(url).replace("resource ai", "resource m0")
    return bench.run(f'{first}{spares}flow main() {{ node ask: llm {{ ai <- m10, prompt: "Go." }} }}')


@CASES.refusal("an attachment", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    main = 'flow main(file: file) { node ask: llm { ai <- ai, prompt: "Go.", attachments: [file] } }'
    return bench.run(model(bench.stand_in(lambda _: chat("Yes."))) + main, file=bench.zeros("a.txt", 65 * MIB))


@CASES.refusal("images in a reply", "more than 16 images")
def _(bench: Bench) -> Outcome:
    return asking(bench, lambda _: as_json({"data": [{"b64_json": "AAAA"}] * 17}), "imageGeneration {")


@CASES.refusal("pages of an MCP server's tools", "more than 1000 pages")
def _(bench: Bench) -> Outcome:
    def answer(request: Any) -> Reply:
        if request is None or "id" not in request:
            return Reply([], 202 if request else 405)
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "pages", "version": "1"}}
        results: dict[str, dict[str, object]] = {
            "initialize": {"result": {"protocolVersion": "2025-11-25", **about}},
            "tools/list": {"result": {"tools": [], "nextCursor": str(request["id"])}},
        }
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        return as_json({"jsonrpc": "2.0", "id": request["id"], **results.get(request["method"], unknown)})

    server = f'resource pages: mcp {{ url: "{bench.stand_in(answer)}" }}\n'
    main = 'flow main() { node ask: agent { ai <- ai, tools <- [pages], prompt: "Go." } }'
    return bench.run(model(bench.stand_in(lambda _: chat("Yes."))) + server + main)


@CASES.growth("rounds of each of 8 agents", 10, is_square=True)
def _(bench: Bench, size: int) -> Outcome:
    agent = f'node ask: agent {{ ai <- ai, tools <- [ping], prompt: "Go.", maxIterations: {size} }}'
    main = f"flow main() {{ node each: for n in range(8) {{ {agent}, output: ask.iterations }} }}"
    return bench.run(model(bench.stand_in(lambda _: chat("Once more.", calls=1))) + PING + main)


@CASES.growth("model calls", 100)
def _(bench: Bench, size: int) -> Outcome:
    each = f'node each: for n in range({size}) {{ node ask: llm {{ ai <- ai, prompt: "Go." }}, output: ask.response }}'
    return bench.run(model(bench.stand_in(lambda _: chat("Yes."))) + f"flow main() {{ {each} }}")


@CASES.growth("tokens of a streamed reply, with `pii`", 10_000)
def _(bench: Bench, size: int) -> Outcome:
    stream = [token("word ") * size, token("", "stop"), b"data: [DONE]\n\n"]
    return asking(bench, lambda _: events(stream), 'llm { stream: true, pii: "redact"')


@CASES.growth("records in a typed reply that needs mending", 5000)
def _(bench: Bench, size: int) -> Outcome:
    text = "Here they are:\n```json\n[" + lines("{id: '#', Name: 'name #'},", size) + "]\n```"
    return asking(bench, lambda _: chat(text), "llm<[{ id: int, name: string }]> { repairs: 0", "len(ask.value)")


@CASES.growth("kB of a URL's JSON", 1000)
def _(bench: Bench, size: int) -> Outcome:
    rows = json.dumps([{"id": n, "text": "a" * 77} for n in range(size * 10)])
    return fetching(bench, Reply([rows.encode()]), "http<[{ id: int, text: string }]>")


@CASES.growth("messages of a `history`", 2000)
def _(bench: Bench, size: int) -> Outcome:
    history = [{"role": role, "content": prose(50)} for role in ("user", "assistant")] * max(size // 2, 1)
    main = 'flow main(history: [Message]) { node ask: llm { ai <- ai, prompt: "Go.", history: history } }'
    return bench.run(model(bench.stand_in(lambda _: chat("Yes."))) + main, history=history)
