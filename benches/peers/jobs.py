"""The work of jobs.flow. The arguments are those of its flow, in order."""

import sys
from collections import defaultdict
from operator import itemgetter
from typing import Any

Row = dict[str, Any]


def group(rows: list[Row]) -> int:
    groups = defaultdict(list)
    for row in rows:
        groups[row["customer"]].append(row)
    return len([{"key": key, "items": items} for key, items in groups.items()])


def sort(rows: list[Row]) -> int:
    ordered = sorted(rows, key=itemgetter("cents"))
    return int(ordered[-1]["cents"])


def sort_text(rows: list[Row]) -> int:
    ordered = sorted(rows, key=itemgetter("customer"))
    return int(ordered[-1]["cents"])


def render(rows: list[Row]) -> int:
    return len("".join([f"{row['customer']} owes {row['cents']}\n" for row in rows]))


def main(count: int, job: str, times: int) -> None:
    rows = [{"customer": f"c{i % 1000}", "cents": i * 7919 % 100003, "open": i % 3 == 0} for i in range(count)]
    work = {"group": group, "sort": sort, "sortText": sort_text, "render": render}[job]
    print(len(rows) + sum(work(rows) for _ in range(times)))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
