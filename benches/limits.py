"""Proves docs/limits.md on a `flow` binary: input past a limit is refused, and cost grows with size and no faster.

    python3 benches/limits.py target/release/flow [FILTER]

It prints two Markdown tables, and exits with 1 if a case failed. It needs Linux and an optimised binary.
"""

import argparse
import math
import sys
from pathlib import Path

from limits_cases import documents, memories, models, server, source, values
from limits_cases.harness import MEMORY_CAP_MIB, SECONDS_CAP, Bench, Growth, Refusal

AREAS = (source, values, models, documents, memories, server)
# Ten times the size may cost this many times as much: sorting, caches and a busy machine each take a share.
MOST_GROWTH = 20
MOST_SQUARE_GROWTH = 100
# Smaller differences are noise, so no ratio is taken over less.
LEAST_SECONDS = 0.005
LEAST_MIB = 4.0
# A cost is the least of its rounds. Only a case that would fail gets more than the least number.
LEAST_ROUNDS = 2
MOST_ROUNDS = 5


def refuse(flow: Path, case: Refusal) -> tuple[str, str | None]:
    """Gives the case's row, and what went wrong."""
    with Bench(flow) as bench:
        got = case.bring(bench)
    row = f"| {case.name} | {got.status} | {got.seconds:.2f} | {got.mib:.0f} |"
    if got.crash is None and got.status == case.status and case.says in " ".join(got.text.split()):
        return row, None
    return row, got.crash or f"expected {case.status} and {case.says!r}, got {got.status}: {got.excerpt()}"


def ratio(start: float, usual: float, large: float, least: float) -> float:
    return (large - start) / max(usual - start, least)


def grow(flow: Path, case: Growth) -> tuple[str, str | None]:
    """A size of 1 stands for start-up, and is taken off both costs. The sizes take turns, so they meet the same load."""
    sizes, most = (1, case.usual, case.usual * 10), MOST_SQUARE_GROWTH if case.is_square else MOST_GROWTH
    seconds, mib = [math.inf] * 3, [math.inf] * 3
    for rounds in range(1, MOST_ROUNDS + 1):
        for index, size in enumerate(sizes):
            with Bench(flow) as bench:
                got = case.run(bench, size)
            if got.crash or got.status != case.status:
                return f"| {case.name} |", got.crash or f"expected {case.status}, got {got.status}: {got.excerpt()}"
            seconds[index], mib[index] = min(seconds[index], got.seconds), min(mib[index], got.mib)
        time_ratio = ratio(seconds[0], seconds[1], seconds[2], LEAST_SECONDS)
        memory_ratio = ratio(mib[0], mib[1], mib[2], LEAST_MIB)
        is_steep = max(time_ratio, memory_ratio) > most
        if rounds >= LEAST_ROUNDS and not is_steep:
            break
    cells = [case.name + (" (square)" if case.is_square else ""), f"{case.usual:,}"]
    cells += [*(f"{max(cost - seconds[0], 0) * 1000:,.0f}" for cost in seconds[1:]), f"{time_ratio:.1f}"]
    cells += [f"{max(cost - mib[0], 0):,.0f}" for cost in mib[1:]]
    cells += [f"{memory_ratio:.1f}" if mib[1] - mib[0] >= LEAST_MIB else ""]
    return f"| {' | '.join(cells)} |", f"it grows by more than {most} times" if is_steep else None


def main() -> int:
    parser = argparse.ArgumentParser(description="Proves docs/limits.md on a `flow` binary.")
    parser.add_argument("flow", type=Path, help="the binary")
    parser.add_argument("filter", nargs="?", default="", help="`refusals`, `growth`, an area or a part of a name")
    arguments = parser.parse_args()
    flow, wanted = arguments.flow.resolve(), arguments.filter
    ran, failures = 0, []

    def is_wanted(table: str, area: str, name: str) -> bool:
        return wanted in (table, area.rpartition(".")[2]) or wanted in name

    def report(name: str, row: str, problem: str | None) -> None:
        nonlocal ran
        ran += 1
        print(row + (" FAILED" if problem else ""), flush=True)
        if problem:
            failures.append(f"{name}: {problem}")

    print(f"Each process is stopped at {SECONDS_CAP} seconds of CPU time or {MEMORY_CAP_MIB} MiB.\n")
    print("| past the limit | status | CPU, s | peak MiB |\n|---|---|---|---|")
    for area in AREAS:
        for refusal in area.CASES.refusals:
            if is_wanted("refusals", area.__name__, refusal.name):
                report(refusal.name, *refuse(flow, refusal))
    print("\n| what grows | usual size | CPU, ms | at ten times | ratio | MiB | at ten times | ratio |")
    print("|---" * 8 + "|")
    for area in AREAS:
        for growth in area.CASES.growths:
            if is_wanted("growth", area.__name__, growth.name):
                report(growth.name, *grow(flow, growth))
    print(f"\n{ran - len(failures)} of {ran} cases passed.", *failures, sep="\n", file=sys.stderr)
    return 0 if ran > 0 and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
