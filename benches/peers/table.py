"""Prints the table of docs/performance.md. benches/run installs the peers and starts this."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import agents
import checkers
import records
import steps
import tokens
from measure import HEADER

PARTS = {
    "check": checkers.rows,
    "steps": steps.rows,
    "rows": records.rows,
    "agents": agents.rows,
    "start": agents.start_rows,
    "tokens": tokens.rows,
}


def main(names: list[str]) -> None:
    if not set(names) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    os.environ.pop("FLOW_HOME", None)
    os.environ.update(LANGSMITH_TRACING="false", AGNO_TELEMETRY="false", DO_NOT_TRACK="1", NO_PROXY="127.0.0.1")
    print(f"{os.cpu_count()} cores of {platform.machine()}, with a load of {os.getloadavg()[0]:.1f}.\n\n{HEADER}")
    for name in names or PARTS:
        # Not in /tmp, where a sync is often free.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            for row in PARTS[name](Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
