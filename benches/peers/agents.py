"""Agents against mock.mjs, beside Agno: a round, a crowd, and a whole process."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import floors
from measure import HERE, Cost, Row, each, flow, in_turns, peer, process, reported, size

ROUNDS = 11
CROWD_ROUNDS, CROWD_DELAY = 4, 0.2


@contextmanager
def model(rounds: int, delay: float = 0) -> Iterator[int]:
    """Gives the port of a model that asks for a tool in every round but the last."""
    command = ["node", str(HERE / "mock.mjs"), str(rounds - 1), str(delay * 1000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            port = int(server.stdout.readline())
            os.environ.update(MODEL_URL=f"http://127.0.0.1:{port}/v1", MODEL_KEY="a-key-that-nobody-checks")
            yield port
        finally:
            server.terminate()


def served() -> int:
    with urlopen(os.environ["MODEL_URL"]) as reply:
        return int(json.load(reply)["served"])


def run(folder: Path, agents: int, at_once: int, rounds: int, *flags: str) -> Cost:
    before, arguments = served(), ["--set", f"agents={agents}", "--set", f"atOnce={at_once}", *flags]
    cost = process(flow("run", HERE / "agents.flow", *arguments), folder, prints=agents)
    assert served() - before == agents * rounds
    return cost


def agno(agents: int, *flags: str) -> Cost:
    return Cost(**reported(peer("agno_agents.py", agents, *flags)))


def rows(folder: Path) -> Iterator[Row]:
    with model(ROUNDS) as port:
        ours, theirs = 200, 20
        runs = [
            partial(run, folder, agents, 1, ROUNDS, *flags) for flags in ([], ["--no-journal"]) for agents in (ours, 0)
        ]
        durable, durable_start, fleeting, fleeting_start, peers = in_turns(5, *runs, partial(agno, theirs))
        request, commit = floors.request(port).cpu, floors.commit(folder).cpu
    a_round = ("Agno", peers.cpu / (theirs * ROUNDS))
    yield Row("one agent round, CPU", each(durable, durable_start, ours * ROUNDS).cpu, a_round, 10, request + commit)
    yield Row("the same with no journal", each(fleeting, fleeting_start, ours * ROUNDS).cpu, a_round, 20, request)

    with model(CROWD_ROUNDS, CROWD_DELAY):
        [crowd], peers = in_turns(3, partial(run, folder, 1000, 1000, CROWD_ROUNDS)), agno(1000, "--at-once")
        yield Row("1,000 agents at once, CPU", crowd.cpu, ("Agno", peers.cpu), 15, request * 1000 * CROWD_ROUNDS)
        yield Row("the same, memory", crowd.memory, ("Agno", peers.memory), 2, unit=size)
        yield Row("the same, by the clock", crowd.wall, ("Agno", peers.wall), floor=CROWD_ROUNDS * CROWD_DELAY)
        crowd = run(folder, 10_000, 10_000, CROWD_ROUNDS)
        yield Row("10,000 agents at once, by the clock", crowd.wall, floor=CROWD_ROUNDS * CROWD_DELAY)
        yield Row("the same, memory", crowd.memory, unit=size)


def start_rows(folder: Path) -> Iterator[Row]:
    with model(1) as port:
        whole_agno = partial(process, peer("agno_agents.py", 0), folder)
        nothing = partial(process, ["true"], folder)
        ours, theirs, empty = in_turns(9, partial(run, folder, 1, 1, 1), whole_agno, nothing)
        floor = empty.wall + floors.request(port).wall + 2 * floors.commit(folder).wall
    yield Row("start, one model call, exit", ours.wall, ("Agno", theirs.wall), 100, floor)
