"""`flow check` beside actionlint and BAML, on generated sources of as many lines."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measure import HERE, Command, Cost, Row, flow, in_turns, process

# 25 lines each: a type, and a function or flow with a typed reply and templates.
FLOW_UNIT = """\
type Triage@ = {
  priority: "routine" | "urgent"
  /// One sentence for the engineer on call.
  summary: string
}

flow support@(ticket: { id: string, text: string }) -> { reply: string, tokens: int } {
  node triage: llm<Triage@> {
    ai <- fast
    prompt: "Triage this ticket: {{ ticket.text }}"
  }
  node route: switch { on: data.value.priority }
  node page: http {
    method: "POST"
    url: "https://pager.example.com/tickets/{{ ticket.id }}"
    body: { text: triage.value.summary }
  }
  node answer: llm { ai <- fast, prompt: ticket.text }

  triage -> route
  route.urgent -> page
  route.routine -> answer
  output: { reply: answer.response ?? "Paged.", tokens: triage.usage.totalTokens }
}

"""
BAML_UNIT = """\
class Ticket@ {
  id string
  text string
  tags string[]
}

class Triage@ {
  priority "routine" | "urgent"
  summary string
  source Ticket@?
}

function Support@(ticket: Ticket@, tone: string) -> Triage@ {
  client "openai/any"
  prompt #"
    Triage ticket {{ ticket.id }}.
    Be {{ tone }}.
    {{ ticket.text }}
    {% for tag in ticket.tags %}
    - {{ tag }}
    {% endfor %}
    {{ ctx.output_format }}
  "#
}

"""


def flow_file(units: range) -> str:
    return 'resource fast: openai { name: "any" }\n' + "".join(FLOW_UNIT.replace("@", str(n)) for n in units)


def baml_file(units: range) -> str:
    return "".join(BAML_UNIT.replace("@", str(n)) for n in units)


def workflow(units: range) -> str:
    """Jobs of 50 steps, each of 5 lines and reading an output of the step before."""
    text = ["on: push\njobs:\n"]
    for n in range(len(units) * 5):
        if n % 50 == 0:
            text.append(f"  job{n}:\n    runs-on: ubuntu-latest\n    steps:\n")
        source = f"steps.s{n - 1}.outputs.value" if n % 50 else "github.sha"
        text.append(f"      - id: s{n}\n        name: Step {n}\n        env:\n          LAST: ${{{{ {source} }}}}\n")
        text.append('        run: echo "value=$LAST" >> "$GITHUB_OUTPUT"\n')
    return "".join(text)


class Checker(NamedTuple):
    suffix: str
    write: Callable[[range], str]
    command: Callable[[list[Path]], Command]
    # Text in each file, and a misspelling of it that must be reported.
    typo: tuple[str, str]

    def on(self, root: Path, lines: int, files: int) -> Callable[[], Cost]:
        folder = root / f"{self.suffix}-{lines}-{files}" / "baml_src"
        folder.mkdir(parents=True)
        paths, units = [folder / f"part{n}.{self.suffix}" for n in range(files)], lines // 25 // files
        for n, path in enumerate(paths):
            path.write_text(self.write(range(n * units, (n + 1) * units)))
        text = paths[-1].read_text()
        paths[-1].write_text(text.replace(*self.typo, 1))
        said = subprocess.run(self.command(paths), cwd=folder, capture_output=True, text=True, check=False)
        assert "wrong" in said.stdout + said.stderr, f"the typo in {paths[-1]} was missed"
        paths[-1].write_text(text)
        return lambda: process(self.command(paths), folder)


FLOW = Checker("flow", flow_file, lambda paths: flow("check", *paths), (".response", ".wrong"))
BAML = Checker("baml", baml_file, lambda paths: ["baml-cli", "check", "--from", paths[0].parent], (".text", ".wrong"))
ACTIONLINT = Checker(
    "yml", workflow, lambda paths: ["actionlint", "-shellcheck=", "-pyflakes=", *paths], ("steps.s1.", "steps.wrong.")
)


def parsing_alone(folder: Path) -> float:
    file = folder / "floor.flow"
    file.write_text(flow_file(range(10_000 // 25)))
    command: Command = ["cargo", "bench", "--quiet", "--locked", "--bench", "parse", "--", file]
    return float(subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE).stdout)


def rows(folder: Path) -> Iterator[Row]:
    floor = parsing_alone(folder)
    for files, where in (1, "one file"), (20, "20 files"):
        ours, actionlint, baml = in_turns(9, *(it.on(folder, 10_000, files) for it in (FLOW, ACTIONLINT, BAML)))
        work = f"check 10,000 lines in {where}"
        yield Row(f"{work}, CPU", ours.cpu, ("actionlint", actionlint.cpu), 1 / 1.5, floor)
        yield Row("the same", ours.cpu, ("BAML", baml.cpu), 4)
        yield Row("the same, by the clock", ours.wall, ("actionlint", actionlint.wall), 1 if files > 1 else None)
    ours, actionlint = in_turns(5, *(it.on(folder, 100_000, 1) for it in (FLOW, ACTIONLINT)))
    yield Row("check 100,000 lines in one file, CPU", ours.cpu, ("actionlint", actionlint.cpu), 1 / 1.5, floor * 10)
