"""Source files: checking, compiling, formatting and drawing them."""

import hashlib
import json

from .harness import MIB, Bench, Cases, Outcome, lines

CASES = Cases()
TOO_DEEP = "more than 256 levels deep"
DEEP = 100_000


def chain(nodes: int) -> str:
    steps = lines("  node n#: add { n: n^ }", nodes)
    add = "flow add(n: int) -> int { output: n + 1 }\n"
    return f"{add}flow main() -> int {{\n  node n0: add {{ n: 0 }}\n{steps}  output: n{nodes}\n}}\n"


def project(size: int) -> str:
    """Flows of ten lines, each with its own type."""
    flow = """type T# = { urgent: bool, summary: string }
flow f#(ai: model, text: string) -> string {
  node read: llm<T#> { ai <- ai, prompt: "Triage: {{ text }}" }
  node route: switch { on: data.value.urgent }
  node page: http { url: "https://example.com/{{ text }}" }
  node answer: llm { ai <- ai, prompt: read.value.summary }
  read -> route
  route.true -> page
  route.false -> answer
  output: answer.response ?? page.text }"""
    return lines(flow, max(size // 10, 1))


@CASES.refusal("a source file", "larger than 16 MiB")
def _(bench: Bench) -> Outcome:
    return bench.check("// A comment...\n" * (MIB + 1))


@CASES.refusal("a file of IR", "larger than 256 MiB", status=2)
def _(bench: Bench) -> Outcome:
    return bench.flow("run", bench.zeros("main.json", 256 * MIB + 1))


@CASES.refusal("nesting in IR", "damaged", status=2)
def _(bench: Bench) -> Outcome:
    program = "[" * DEEP + "]" * DEEP
    checksum = hashlib.sha256(program.encode()).hexdigest()
    return bench.flow("run", bench.write("main.json", f'{{"flowIr":1,"sha256":"{checksum}","program":{program}}}'))


@CASES.refusal("nested brackets", TOO_DEEP)
def _(bench: Bench) -> Outcome:
    return bench.check("const a = " + "[" * DEEP + "]" * DEEP)


@CASES.refusal("nested brackets, formatted", TOO_DEEP)
def _(bench: Bench) -> Outcome:
    return bench.flow("fmt", bench.write("main.flow", "const a = " + "(" * DEEP + "1" + ")" * DEEP))


@CASES.refusal("nested bodies", TOO_DEEP)
def _(bench: Bench) -> Outcome:
    return bench.check("flow main() {\n" + lines("node n#: for x# in [1] {", 10_000) + "}\n" * 10_001)


@CASES.refusal("nested template blocks", TOO_DEEP)
def _(bench: Bench) -> Outcome:
    return bench.check('const a = "' + "{% if true %}" * DEEP + "{% endif %}" * DEEP + '"')


@CASES.refusal("a chain of operators", TOO_DEEP)
def _(bench: Bench) -> Outcome:
    return bench.check("const a = 1" + " + 1" * DEEP)


@CASES.refusal("parts of an inferred type", "too large to infer")
def _(bench: Bench) -> Outcome:
    doubling = lines("let v# = { a: v^, b: v^ }", 60)
    return bench.check(f"flow main() -> json {{\nlet v0 = 1\n{doubling}output: v60\n}}")


@CASES.refusal("syntax errors", "more than 100 syntax errors")
def _(bench: Bench) -> Outcome:
    return bench.check(lines("const # = = )", 10_000))


@CASES.refusal("diagnostics shown", "100 more")
def _(bench: Bench) -> Outcome:
    return bench.flow("check", bench.write("main.flow", lines("const c#: string = #", 300)))


@CASES.refusal("a cron pattern", "longer than 1000 bytes")
def _(bench: Bench) -> Outcome:
    return bench.check(f'flow f() {{}}\nresource s: schedule {{ cron: "{"1," * DEEP}1 * * * *", run <- f }}')


@CASES.refusal("a constant out of its field's range", "1..10000")
def _(bench: Bench) -> Outcome:
    return bench.check("flow main() { node each: for n in [1] { concurrency: 10001, output: n } }")


@CASES.refusal("nodes in a worst case", "too large to follow", status=0)
def _(bench: Bench) -> Outcome:
    first = 'flow f0(ai: model, n: int) { node a: llm { ai <- ai, prompt: "{{ n }}" } }\n'
    twice = "flow f#(ai: model, n: int) { node a: f^ { ai <- ai, n: n }, node b: f^ { ai <- ai, n: n } }"
    return bench.flow("check", "--cost", bench.write("main.flow", first + lines(twice, 24)))


@CASES.growth("lines checked", 5000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.check(project(size))


@CASES.growth("lines formatted", 2000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.flow("fmt", bench.write("main.flow", project(size)))


@CASES.growth("lines compiled", 2000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.flow("compile", bench.write("main.flow", project(size)), "-o", "main.json")


@CASES.growth("lines with a mistake", 500, status=1)
def _(bench: Bench, size: int) -> Outcome:
    return bench.check(lines("const value# = valeu# + 1", size))


@CASES.growth("nodes in a chain, checked", 2000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.check(chain(size))


@CASES.growth("nodes that may be skipped, checked", 500)
def _(bench: Bench, size: int) -> Outcome:
    steps = lines("node n#: now { when: n^ != null and n^.unixMs > # }", size)
    return bench.check(f"flow main() -> string? {{\nnode n0: now {{}}\n{steps}output: n{size}.iso\n}}")


@CASES.growth("cases of a switch, checked", 1000, is_square=True)
def _(bench: Bench, size: int) -> Outcome:
    cases = " | ".join(f'"c{n}"' for n in range(size + 1))
    arms = lines("node n^: now {}\nroute.c^ -> n^", size + 1)
    return bench.check(f"flow main(on: {cases}) {{\nnode route: switch {{ on: on }}\n{arms}}}")


@CASES.growth("nodes drawn", 500)
def _(bench: Bench, size: int) -> Outcome:
    return bench.flow("graph", bench.write("main.flow", chain(size)), "--format", "svg")


@CASES.growth("files that import one another in a chain", 200, is_square=True)
def _(bench: Bench, size: int) -> Outcome:
    bench.write("f0.flow", "fn f0(n: int) -> int = n")
    for n in range(1, size + 1):
        bench.write(f"f{n}.flow", f'use {{ f{n - 1} }} from "./f{n - 1}.flow"\nfn f{n}(n: int) -> int = f{n - 1}(n)')
    return bench.run(f'use {{ f{size} }} from "./f{size}.flow"\nflow main() -> int {{ output: f{size}(1) }}')


@CASES.growth("`let` values in a chain", 2000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.run(f"flow main(v0: int) -> int {{\n{lines('let v# = v^ + 1', size)}output: v{size}\n}}", v0=0)


@CASES.growth("levels of nesting, in each of 300 constants", 24)
def _(bench: Bench, size: int) -> Outcome:
    return bench.check(lines("const c# = " + "[" * size + "#" + "]" * size, 300))


@CASES.growth("items of a literal list", 5000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.check("const a = " + json.dumps([f"item {n}" for n in range(size)]))


@CASES.growth("fields of a record", 2000)
def _(bench: Bench, size: int) -> Outcome:
    return bench.check(f"type T = {{\n{lines('f#: int', size)}}}\nconst a: T = {{\n{lines('f#: #', size)}}}")


@CASES.growth("tests", 200)
def _(bench: Bench, size: int) -> Outcome:
    tests = lines('test "adds #": add { input: { n: ^ }, expect output == # }', size)
    return bench.flow("test", bench.write("main.flow", "flow add(n: int) -> int { output: n + 1 }\n" + tests))
