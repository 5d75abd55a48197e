"""What one step of a chain costs, with and without the journal, beside LangGraph."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import floors
from measure import Cost, Row, each, flow, in_turns, peer, process, reported, size

STEPS = 1000
TURNS = 5


def write_chain(file: Path, inside: str) -> None:
    """Each step is a sub-flow that adds 1. `inside` can give it a node, whose result is committed before the next."""
    nodes = "".join(f"node n{n + 1}: add {{ n: n{n} }}\n" for n in range(STEPS))
    file.write_text(f"""
        flow add(n: int) -> int {{ {inside}
          output: n + 1 }}
        flow chain(n0: int) -> int {{ {nodes} output: n{STEPS} }}
        flow main(chains: int, atOnce: int(1..100)) -> int {{
          node all: for _ in range(chains) {{ concurrency: atOnce, node one: chain {{ n0: 0 }}, output: one }}
          output: sum(all)
        }}""")


def a_step(folder: Path, inside: str, chains: int, at_once: int, *flags: str) -> Cost:
    folder.mkdir()
    write_chain(folder / "main.flow", inside)
    process(flow("compile", "main.flow", "-o", "main.json"), folder)

    def run(count: int) -> Cost:
        arguments = ["--set", f"chains={count}", "--set", f"atOnce={at_once}", *flags]
        return process(flow("run", "main.json", *arguments), folder, prints=count * STEPS)

    more, fewer = in_turns(TURNS, partial(run, chains), partial(run, 0))
    return each(more, fewer, chains * STEPS)


def rows(folder: Path) -> Iterator[Row]:
    pure = a_step(folder / "pure", "", 100, 1, "--no-journal")
    theirs = reported(peer("langgraph_steps.py", STEPS))
    yield Row("one step with no journal", pure.wall, ("LangGraph", theirs["wall"]), 100)

    chains = 3
    durable, floor = a_step(folder / "durable", "node t: now {}", chains, 1), floors.commit(folder)
    stored = (folder / "durable/.flow/journal.db").stat().st_size / ((TURNS + 1) * chains * STEPS)
    theirs = reported(peer("langgraph_steps.py", STEPS, folder / "checkpoints.db"))
    yield Row("one durable step", durable.wall, ("LangGraph", theirs["wall"]), 10, floor.wall)
    yield Row("the same, stored", stored, ("LangGraph", theirs["stored"]), unit=size)
    assert stored < 1000
    yield Row("the same, in 100 chains at once", a_step(folder / "together", "node t: now {}", 100, 100).wall)
