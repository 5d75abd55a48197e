"""LangGraph's rows for the table of steps.rs: a chain of nodes that each add 1."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

RUNS = 3


class State(TypedDict):
    n: int


def add(state: State) -> State:
    return {"n": state["n"] + 1}


def time_a_step(steps: int, saver: SqliteSaver | None) -> float:
    """The median wall time in microseconds, after one run that warms up."""
    builder = StateGraph(State)
    previous = START
    for name in map(str, range(steps)):
        builder.add_node(name, add)
        builder.add_edge(previous, name)
        previous = name
    graph = builder.compile(checkpointer=saver)
    times = []
    for run in range(RUNS + 1):
        start = time.perf_counter()
        state = graph.invoke(
            State(n=0),
            {"recursion_limit": steps + 1, "configurable": {"thread_id": str(run)}},
            durability="sync" if saver else None,
        )
        times.append(time.perf_counter() - start)
        assert state["n"] == steps
    return median(times[1:]) * 1e6 / steps


def main(steps: int) -> None:
    print(f"| LangGraph, no checkpointer | {time_a_step(steps, None):.0f} | |")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "checkpoints.db")
        with SqliteSaver.from_conn_string(str(file)) as saver:
            micros = time_a_step(steps, saver)
        size = file.stat().st_size // (steps * (RUNS + 1))
    print(f'| LangGraph, SQLite, `durability="sync"` | {micros:.0f} | {size} |')


if __name__ == "__main__":
    main(int(sys.argv[1]))
