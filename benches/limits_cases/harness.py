"""What a case is, and the folder in which it runs `flow`."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .stand_in import Answer, serving

SECONDS_CAP = 10
MEMORY_CAP_MIB = 1024
MIB = 1 << 20
WORDS = ["the", "order", "was", "sent", "late", "and", "our", "customer", "asked", "for", "a", "refund", "today"]


@dataclass
class Outcome:
    status: int
    # The start of stdout and of stderr, or the body of a server's answer.
    text: str
    seconds: float
    mib: float
    crash: str | None

    def excerpt(self) -> str:
        return " ".join(self.text.split())[:400]


class Bench(ExitStack):
    """An empty folder, which is also Flow's home, and the stand-ins that last as long."""

    def __init__(self, binary: Path) -> None:
        super().__init__()
        self.binary = binary
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="flow-limits-")))

    def write(self, name: str, content: str | bytes) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def zeros(self, name: str, size: int) -> str:
        """A file that takes no room on the disk."""
        os.truncate(self.folder / self.write(name, ""), size)
        return name

    def stand_in(self, answer: Answer) -> str:
        """Starts a server on loopback, and gives its URL."""
        return self.enter_context(serving(answer))

    def start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        caps = [str(SECONDS_CAP), str(MEMORY_CAP_MIB), ".cost"]
        command = [sys.executable, "-IS", str(Path(__file__).with_name("capped.py")), *caps, str(self.binary)]
        # No proxy, collector or cluster of the caller's may take part.
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "HF_HUB_OFFLINE": "1"}
        with open(self.folder / ".out", "wb") as out, open(self.folder / ".err", "wb") as err:
            command += arguments
            return subprocess.Popen(
                command, cwd=self.folder, env=variables, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

    def printed(self, stream: str) -> str:
        with open(self.folder / stream, "rb") as file:
            return file.read(MIB).decode(errors="replace")

    def finish(self, process: "subprocess.Popen[bytes]") -> Outcome:
        process.wait()
        status, seconds, mib = map(float, (self.folder / ".cost").read_text().split())
        got = Outcome(int(status), self.printed(".out") + self.printed(".err"), seconds, mib, None)
        if mib > MEMORY_CAP_MIB:
            got.crash = f"it took more than {MEMORY_CAP_MIB} MiB"
        elif status < 0:
            got.crash = f"it ended on {signal.Signals(-got.status).name} after {seconds:.1f} s: {got.excerpt()}"
        elif "panicked" in self.printed(".err"):
            got.crash = f"it panicked: {got.excerpt()}"
        return got

    def flow(self, *arguments: str) -> Outcome:
        return self.finish(self.start(*arguments))

    def check(self, source: str) -> Outcome:
        return self.flow("check", "--format", "json", self.write("main.flow", source))

    def run(self, source: str, *options: str, **arguments: object) -> Outcome:
        given = "@" + self.write("input.json", json.dumps(arguments))
        return self.flow("run", self.write("main.flow", source), "--input", given, *options)


Bring = Callable[[Bench], Outcome]
Run = Callable[[Bench, int], Outcome]


@dataclass
class Refusal:
    name: str
    says: str
    status: int
    bring: Bring


@dataclass
class Growth:
    name: str
    usual: int
    status: int
    is_square: bool
    run: Run


@dataclass
class Cases:
    refusals: list[Refusal] = field(default_factory=list)
    growths: list[Growth] = field(default_factory=list)

    def refusal(self, name: str, says: str, status: int = 1) -> Callable[[Bring], None]:
        """Adds input past a limit. `status` is that of the process, or of the server's answer."""
        return lambda bring: self.refusals.append(Refusal(name, says, status, bring))

    def growth(self, name: str, usual: int, status: int = 0, is_square: bool = False) -> Callable[[Run], None]:
        """Adds work of any size. `is_square` is for what docs/limits.md says grows faster than its size."""
        return lambda run: self.growths.append(Growth(name, usual, status, is_square, run))


def lines(line: str, count: int) -> str:
    """`count` lines, in which `#` stands for a number from 1 and `^` for the one before it."""
    return "".join(line.replace("#", str(n)).replace("^", str(n - 1)) + "\n" for n in range(1, count + 1))


def prose(words: int) -> str:
    """Sentences of ten words, in paragraphs of a hundred."""
    ends = {0: ".\n\n", **{tens: ". " for tens in range(10, 100, 10)}}
    return "".join(WORDS[n * n // 7 % len(WORDS)] + ends.get(n % 100, " ") for n in range(1, words + 1))
