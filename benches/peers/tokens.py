"""A `local` model beside Ollama, on the same 16-bit weights and all cores."""

import hashlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import Request, urlopen

from measure import HERE, Row, digits, flow, peer, reported

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
TURNS = 3


class Ollama:
    def __init__(self, url: str) -> None:
        self.url = url

    def post(self, path: str, body: bytes | dict[str, object]) -> dict[str, Any]:
        data = body if isinstance(body, bytes) else json.dumps({"model": "peer", "stream": False, **body}).encode()
        with urlopen(Request(f"{self.url}/api/{path}", data)) as reply:
            return dict(json.loads(reply.read() or "{}"))

    def take_model(self, folder: Path) -> None:
        digests = {}
        for file in folder.iterdir():
            content = file.read_bytes()
            digests[file.name] = f"sha256:{hashlib.sha256(content).hexdigest()}"
            self.post(f"blobs/{digests[file.name]}", content)
        self.post("create", {"files": digests})
        assert self.post("show", {})["details"]["quantization_level"] in ("F16", "BF16")

    def ask(self, system: str, prompt: str, tokens: int) -> dict[str, Any]:
        turns = f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
        options = {"num_predict": tokens, "temperature": 0, "num_thread": os.cpu_count()}
        return self.post("generate", {"prompt": turns, "raw": True, "options": options})

    def rates(self) -> dict[str, float]:
        """As local.flow. Each prompt pushes the other out of the cache."""
        write = self.ask("You are a helpful AI assistant.", "Tell me a long story.", 64)
        read = self.ask("Summarize.", "the quick brown fox jumps over the lazy dog. " * 50, 1)
        return {
            "writing": write["eval_count"] / write["eval_duration"] * 1e9,
            "reading": read["prompt_eval_count"] / read["prompt_eval_duration"] * 1e9,
        }


@contextmanager
def ollama(folder: Path) -> Iterator[Ollama]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    url = f"http://127.0.0.1:{address[1]}"
    env = {**os.environ, "HOME": str(folder), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    with subprocess.Popen(["ollama", "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(address):
                assert server.poll() is None, "Ollama did not start"
                time.sleep(0.1)
            yield Ollama(url)
        finally:
            server.terminate()


def is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def downloaded_model() -> Path:
    home = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"))
    hub = Path(os.environ.get("HF_HUB_CACHE", home / "hub"))
    return next(hub.glob(f"models--{MODEL.replace('/', '--')}/snapshots/*"))


def rows(folder: Path) -> Iterator[Row]:
    ours = flow("run", HERE / "local.flow", "--no-journal", "--set", f"name={MODEL}")
    reported(ours)
    with ollama(folder) as server:
        server.take_model(downloaded_model())
        server.rates()
        turns = [(reported(ours), server.rates()) for _ in range(TURNS)]
    floor = reported(peer("weights_floor.py", (downloaded_model() / "model.safetensors").stat().st_size))

    def row(work: str, rate: str, target: float | None) -> Row:
        flows, theirs = (1 / median(turn[side][rate] for turn in turns) for side in (0, 1))
        return Row(work, flows, ("Ollama", theirs), target, floor[rate], lambda time: f"{digits(1 / time)} a second")

    yield row("`local`, tokens written", "writing", 0.5)
    yield row("`local`, tokens of a prompt read", "reading", 0.5)
