"""Timing whole processes, and the rows of the table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
Command = Sequence[str | Path]


class Cost(NamedTuple):
    """Seconds by the clock, seconds of CPU on all threads, and peak resident bytes."""

    wall: float
    cpu: float
    memory: float = 0


def flow(*arguments: str | Path) -> Command:
    return [os.environ["FLOW"], *arguments]


def peer(script: str, *arguments: object) -> Command:
    return [sys.executable, "-B", HERE / script, *map(str, arguments)]


def process(command: Command, folder: Path, prints: object = None) -> Cost:
    """Runs a command, which must succeed and, if `prints` is given, print that JSON."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    assert child.returncode == 0 and (prints is None or json.loads(text) == prints), f"{command}: {text}"
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def reported(command: Command) -> dict[str, float]:
    """The figures that a command prints as JSON."""
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def middle(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs)))


def in_turns(times: int, *works: Callable[[], Cost]) -> list[Cost]:
    """The median of each, after a turn that warms up. They take turns, so that a slow spell hits all alike."""
    turns = [[work() for work in works] for _ in range(times + 1)]
    return [middle(costs) for costs in zip(*turns[1:])]


def each(more: Cost, fewer: Cost, extra: int) -> Cost:
    """What one unit of work costs, without starting and compiling, from two runs that differ by `extra` units."""
    return Cost((more.wall - fewer.wall) / extra, (more.cpu - fewer.cpu) / extra)


def digits(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def seconds(time: float) -> str:
    units = [(1, "s"), (1e3, "ms"), (1e6, "µs")]
    scale, unit = next(((scale, unit) for scale, unit in units if time * scale >= 1), (1e9, "ns"))
    return f"{digits(time * scale)} {unit}"


def size(count: float) -> str:
    scale, unit = (2**20, "MiB") if count >= 2**20 else (2**10, "KiB") if count >= 2**10 else (1, "bytes")
    return f"{digits(count / scale)} {unit}"


class Row(NamedTuple):
    """Less is better in every figure."""

    work: str
    flow: float
    peer: tuple[str, float] | None = None
    # The least that the peer's figure over Flow's may be.
    target: float | None = None
    floor: float | None = None
    unit: Callable[[float], str] = seconds

    def __str__(self) -> str:
        cells = [self.work, self.unit(self.flow), "", "", "", ""]
        if self.peer:
            name, figure = self.peer
            cells[2:4] = f"{name} {self.unit(figure)}", digits(figure / self.flow)
            if self.target:
                cells[4] = digits(self.target) + ("" if figure / self.flow >= self.target else ", **missed**")
        if self.floor:
            cells[5] = f"{digits(self.flow / self.floor)} × {self.unit(self.floor)}"
        return f"| {' | '.join(cells)} |"


HEADER = "| work | Flow | peer | peer ÷ Flow | target | over the floor |\n|---|---|---|---|---|---|"
