"""A chain of LangGraph nodes that each add 1. The arguments are its length and, to make it durable, a new file."""

import json
import sys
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
    """The median wall time in seconds, after one run that warms up."""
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
    return median(times[1:]) / steps


def main(steps: int, file: str | None = None) -> dict[str, float]:
    if file is None:
        return {"wall": time_a_step(steps, None)}
    with SqliteSaver.from_conn_string(file) as saver:
        wall = time_a_step(steps, saver)
    return {"wall": wall, "stored": Path(file).stat().st_size / (steps * (RUNS + 1))}


if __name__ == "__main__":
    print(json.dumps(main(int(sys.argv[1]), *sys.argv[2:])))
