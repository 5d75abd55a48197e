"""What any program pays on this machine for a synced commit and for a request."""

import json
import socket
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from measure import Cost, in_turns

BATCH = 1000


def per_call(work: Callable[[], object]) -> Cost:
    def batch() -> Cost:
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(BATCH):
            work()
        return Cost((time.perf_counter() - wall) / BATCH, (time.process_time() - cpu) / BATCH)

    return in_turns(5, batch)[0]


def commit(folder: Path) -> Cost:
    """One small row in SQLite, in WAL mode and fully synced."""
    with closing(sqlite3.connect(folder / "floor.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS t (n)")
        return per_call(lambda: db.execute("INSERT INTO t VALUES (1)"))


def request(port: int) -> Cost:
    """The same bytes again and again over an open socket, with the reply unread."""
    body = json.dumps({"model": "mock-model", "messages": []})
    message = f"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    with socket.create_connection(("127.0.0.1", port)) as connection:

        def exchange() -> None:
            connection.sendall(message)
            assert connection.recv(1 << 16).endswith(b"}}")

        return per_call(exchange)
