"""Memories, in the embedded store."""

from .harness import MIB, Bench, Cases, Outcome, lines, prose
from .stand_in import embedder, model

CASES = Cases()
NOTES = 'resource notes: semanticMemory { ai <- ai, collection: "notes" }\n'
INGEST = "flow main(files: [file]) -> int { node read: notes.ingest { files: files }, output: read.passages }"


def storing(bench: Bench, fields: str, dimensions: int = 4, **arguments: object) -> Outcome:
    main = f"flow main(text: string?, metadata: map<json>?) {{ node save: notes.store {{ {fields} }} }}"
    return bench.run(model(bench.stand_in(embedder(dimensions))) + NOTES + main, **arguments)


def repeating(bench: Bench, memory: str, node: str, count: int) -> Outcome:
    each = f"node each: for n in range(count) {{ node one: memory.{node}, output: n }}"
    return bench.run(f"resource memory: {memory}\nflow main(count: int) {{ {each} }}", count=count)


@CASES.refusal("a session's key", "up to 512 bytes")
def _(bench: Bench) -> Outcome:
    source = "flow main(key: string) { resource chat: session { key: key }, node before: chat.recall {} }"
    return bench.run(source, key="k" * 513)


@CASES.refusal("an entry's id", "up to 1024 bytes")
def _(bench: Bench) -> Outcome:
    return storing(bench, 'text: "a", id: text', text="i" * 1025)


@CASES.refusal("an entry", "larger than the limit of 8 MiB")
def _(bench: Bench) -> Outcome:
    return storing(bench, 'text: text ?? "a"', text="t" * (8 * MIB))


@CASES.refusal("an entry's metadata", "more than 1000 fields")
def _(bench: Bench) -> Outcome:
    return storing(bench, 'text: "a", metadata: metadata ?? {}', metadata={f"f{n}": n for n in range(1001)})


@CASES.refusal("a vector", "1 to 16000 finite numbers")
def _(bench: Bench) -> Outcome:
    return storing(bench, 'text: "a"', dimensions=16_001)


@CASES.growth("passages ingested from one file", 200)
def _(bench: Bench, size: int) -> Outcome:
    file = bench.write("a.md", lines(f"Part #\n===\n{prose(150)}\n", size))
    return bench.run(model(bench.stand_in(embedder(64))) + NOTES + INGEST, files=file)


@CASES.growth("files ingested", 50)
def _(bench: Bench, size: int) -> Outcome:
    for n in range(size):
        bench.write(f"docs/{n}.txt", f"Part {n}. {prose(150)}")
    return bench.run(model(bench.stand_in(embedder(64))) + NOTES + INGEST, files="docs")


@CASES.growth("passages, searched 100 times", 2000)
def _(bench: Bench, size: int) -> Outcome:
    notes = model(bench.stand_in(embedder(128))) + NOTES
    stored = bench.run(notes + INGEST, "--no-journal", files=bench.write("a.md", lines("Part #\n===\nText.\n", size)))
    each = 'node each: for n in range(100) { node find: notes.search { query: "{{ n }}" }, output: find.count }'
    return bench.run(f"{notes}flow main() {{ {each} }}") if stored.status == 0 else stored


@CASES.growth("turns added to a session", 50)
def _(bench: Bench, size: int) -> Outcome:
    return repeating(bench, 'session { key: "k" }', 'append { prompt: "Is it {{ n }}?", response: "Yes." }', size)


@CASES.growth("entities related in a graph", 50)
def _(bench: Bench, size: int) -> Outcome:
    fields = 'entity: { name: "e{{ n }}" }, relationships: [{ relationship: "knows", target: "e0" }]'
    return repeating(bench, 'knowledgeGraph { name: "g" }', f"store {{ {fields} }}", size)


@CASES.growth("keys set in a working memory", 1000)
def _(bench: Bench, size: int) -> Outcome:
    return repeating(bench, "workingMemory { maxEntries: 10000 }", 'set { key: "k{{ n }}", value: n }', size)
