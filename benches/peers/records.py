"""Filtering, grouping, sorting and rendering records, beside the CPython that runs this."""

import json
import platform
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import HERE, Command, Cost, Row, each, flow, in_turns, peer, process, size

PEER = f"CPython {platform.python_version()}"
JOBS = {"group": "group", "sort": "sort by a number", "sortText": "sort by a string", "render": "render"}
COUNTS = (500_000, 125_000)
# A job is repeated until it has been through this many records.
TOTAL = 4_000_000
TURNS = 5


def compare(folder: Path, *pairs: tuple[Command, Command]) -> list[Cost]:
    """The costs of each Flow command and its peer, which must print the same."""
    works = []
    for pair in pairs:
        answer = json.loads(subprocess.run(pair[1], check=True, stdout=subprocess.PIPE).stdout)
        works += [partial(process, command, folder, answer) for command in pair]
    return in_turns(TURNS, *works)


def commands(count: int, job: str, times: int) -> tuple[Command, Command]:
    given = json.dumps({"n": count, "job": job, "times": times})
    return flow("run", HERE / "jobs.flow", "--input", given), peer("jobs.py", count, job, times)


def rows(folder: Path) -> Iterator[Row]:
    ours, theirs = compare(folder, (flow("run", HERE / "rows.flow"), peer("rows.py")))
    yield Row("build 200,000 records, filter them 50 times and sort them, CPU", ours.cpu, (PEER, theirs.cpu), 2)
    yield Row("the same, memory", ours.memory, (PEER, theirs.memory), 1, unit=size)

    for job, work in JOBS.items():
        for count in COUNTS:
            working, idle = commands(count, job, TOTAL // count), commands(count, job, 0)
            ours, theirs, our_start, their_start = compare(folder, working, idle)
            ours, theirs = each(ours, our_start, TOTAL), each(theirs, their_start, TOTAL)
            yield Row(f"{work}, CPU for each of {count:,} records", ours.cpu, (PEER, theirs.cpu), 1)
