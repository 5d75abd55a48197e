"""Runs: values, expressions, graphs and the journal."""

from .harness import MIB, Bench, Cases, Outcome, lines
from .source import chain

CASES = Cases()
TOO_LARGE = "larger than 256 MiB"
TOO_LONG = "more than 100000000 steps"
# Sixteen MiB of text in `text` and in `same`, and a million numbers in `many`.
LARGE = """let text = join(["{{ n % 2 }}bcdefghijklmno " for n in range(count * 10)], "")
let same = text + ""
let many = range(count * 10)
"""
TICKS = "node each: for n in range(count) { node clock: now {}, output: clock.unixMs }"


def computing(bench: Bench, expression: str, count: int = 100_000, lets: str = "") -> Outcome:
    return bench.run(f"flow main(count: int) -> json {{\n{lets}output: {expression}\n}}", count=count)


def looping(bench: Bench, first: str, step: str) -> Outcome:
    return bench.run(f"flow main() {{ node grow: loop {first} {{ max: 1000, output: {step} }} }}")


@CASES.refusal("a text that doubles", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return looping(bench, 'text = "abc"', "text + text")


@CASES.refusal("a list that holds itself twice", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return looping(bench, "value: json = 1", "[value, value]")


@CASES.refusal("a range", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return computing(bench, "len(range(count))", 10**15)


@CASES.refusal("a template's output", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return computing(bench, 'len("{% for n in many %}{{ text }}{% endfor %}")', lets=LARGE)


@CASES.refusal("the outputs of a `for`", TOO_LARGE)
def _(bench: Bench) -> Outcome:
    return computing(bench, "len(each)", lets=LARGE + "node each: for n in many { output: text }\n")


@CASES.refusal("`--input`", TOO_LARGE, status=2)
def _(bench: Bench) -> Outcome:
    given = "@" + bench.zeros("large.json", 300 * MIB)
    return bench.flow("run", bench.write("main.flow", "flow main(value: json) {}"), "--input", given)


@CASES.refusal("nesting in `--input`", "nested more than 100 deep")
def _(bench: Bench) -> Outcome:
    given = '{"value": ' + "[" * 101 + "]" * 101 + "}"
    return bench.flow("run", bench.write("main.flow", "flow main(value: json) {}"), "--input", given)


@CASES.refusal("nesting in JSON text", "recursion limit")
def _(bench: Bench) -> Outcome:
    return bench.run("flow main(text: string) -> json { output: parseJson(text) }", text="[" * MIB)


@CASES.refusal("nesting in a computed value", "nested more than 100 deep")
def _(bench: Bench) -> Outcome:
    return looping(bench, "value: json = 1", "[value]")


def refuse_endless(name: str, test: str, lets: str = "") -> None:
    """Each does work that grows with a value's size, for each of a million numbers."""
    expression = f"len([n for n in many if {test}])"
    CASES.refusal(f"steps: {name}", TOO_LONG)(lambda bench: computing(bench, expression, lets=LARGE + lets))


refuse_endless("searching a list", "-1 in many")
refuse_endless("comparing texts", "text != same")
refuse_endless("sorting", "len(sort(texts)) == 0", "let texts = [text, same]\n")
refuse_endless("casting", "len(loose as [int]) == 0", "let loose: json = many\n")
refuse_endless("compiling regexes", r'matches("a", "\\w{20}{{ n }}")')


@CASES.refusal("a regex", "exceeds size limit")
def _(bench: Bench) -> Outcome:
    return bench.run('flow main(regex: string) -> bool { output: matches("a", regex) }', regex="((a{999}){999}){999}")


@CASES.refusal("flows inside one another", "more than 500 deep")
def _(bench: Bench) -> Outcome:
    return bench.run("flow f0() {}\n" + lines("flow f#() { node inner: f^ {} }", 2000), "--flow", "f2000")


@CASES.refusal("a computed value out of its field's range", "1..1000000")
def _(bench: Bench) -> Outcome:
    return bench.run("flow main(most: int) { node all: loop n = 0 { max: most, output: n } }", most=10**6 + 1)


@CASES.refusal("a loop that is never done", "BUDGET_EXCEEDED")
def _(bench: Bench) -> Outcome:
    return bench.run("flow main() { node all: loop n = 0 { max: 1000000, until: n < 0, output: n + 1 } }")


@CASES.refusal("a file's name", "up to 255 bytes")
def _(bench: Bench) -> Outcome:
    return bench.run('flow main(name: string) { node save: writeText { name: name, text: "" } }', name="a" * 256)


@CASES.refusal("a run's id", "at most 128 bytes")
def _(bench: Bench) -> Outcome:
    return bench.run("flow main() {}", "--id", "a" * 129)


@CASES.growth("items filtered, sorted and made unique", 20_000)
def _(bench: Bench, size: int) -> Outcome:
    records = "[{ id: n, key: n * 7919 % 10007 } for n in range(count) if n % 5 != 4]"
    return computing(bench, f'len(unique(sortBy({records}, "key")))', size)


@CASES.growth("records in the input and the output", 5000)
def _(bench: Bench, size: int) -> Outcome:
    source = "type Row = { id: int, name: string }\nflow main(rows: [Row]) -> [Row] { output: rows }"
    return bench.run(source, rows=[{"id": n, "name": f"name {n}"} for n in range(size)])


@CASES.growth("lines that a template writes", 50_000)
def _(bench: Bench, size: int) -> Outcome:
    return computing(bench, r'"{% for n in range(count) %}- item {{ n }} of {{ count }}\n{% endfor %}"', size)


@CASES.growth("nodes in a chain, run", 1000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.run(chain(size))


@CASES.growth("items of a `for` that each pass on the whole list", 10_000)
def _(bench: Bench, size: int) -> Outcome:
    pick = "flow pick(all: [{ id: int }], at: int) -> int? { output: all[at].id }\n"
    each = "node each: for row in rows { node one: pick { all: rows, at: row.id }, output: one }"
    rows = "let rows = [{ id: n } for n in range(count)]"
    return bench.run(f"{pick}flow main(count: int) -> int {{\n{rows}\n{each}\noutput: len(each)\n}}", count=size)


@CASES.growth("items of a `for` that each journal a call", 1000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.run(f"flow main(count: int) {{ {TICKS} }}", count=size)


@CASES.growth("passes of a `loop`", 50_000)
def _(bench: Bench, size: int) -> Outcome:
    return computing(bench, "all", size, "node all: loop n = 0 { max: count, output: n + 1 }\n")


def waiting_run(bench: Bench, calls: int) -> None:
    ticks = TICKS.replace("{ node", "{ concurrency: 500, node")
    source = f'flow main(count: int) {{\n{ticks}\nnode gate: approval {{ message: "{{{{ len(each) }}}}" }}\n}}'
    bench.run(source, "--id", "long", count=calls)


@CASES.growth("calls replayed by `approve`", 3000)
def _(bench: Bench, size: int) -> Outcome:
    waiting_run(bench, size)
    return bench.flow("approve", "long")


@CASES.growth("calls listed by `show`", 1000)
def _(bench: Bench, size: int) -> Outcome:
    waiting_run(bench, size)
    return bench.flow("show", "long", "--json")
