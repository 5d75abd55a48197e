"""Peak memory of a run that downloads 1 GB and uploads it twice: as the body, and in a multipart form.

python3 benches/streaming.py target/release/flow
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PIECE = os.urandom(1_000_000)
PIECES = 1000
SIZE = len(PIECE) * PIECES
LIMIT_MIB = 100
FLOW = """
flow main(base: string) -> [int] {
  node get: http { url: base, requestTimeout: 10m }
  node body: http<int> { method: "PUT", url: base, upload: get.file, requestTimeout: 10m }
  node form: http<int> { method: "POST", url: base, multipart: { file: get.file }, requestTimeout: 10m }

  output: [get.file.size, body.value, form.value]
}
"""


class Handler(BaseHTTPRequestHandler):
    """Sends the file with no stated length, and answers an upload with the file's CRC-32."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("content-type", "application/octet-stream")
        self.end_headers()
        for _ in range(PIECES):
            self.wfile.write(PIECE)

    def do_PUT(self) -> None:
        self.take(int(self.headers["content-length"]))

    def do_POST(self) -> None:
        left = int(self.headers["content-length"]) - len(b"\r\n")
        while (line := self.rfile.readline()).strip():
            left -= len(line)
        self.take(left)

    def take(self, left: int) -> None:
        checksum = 0
        for _ in range(PIECES):
            checksum = zlib.crc32(self.rfile.read(len(PIECE)), checksum)
        self.rfile.read(left - SIZE)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(checksum).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary: Path = parser.parse_args().binary.resolve()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="flow-streaming-") as folder:
        Path(folder, "main.flow").write_text(FLOW)
        arguments = json.dumps({"base": f"http://127.0.0.1:{server.server_port}/big"})
        start = time.monotonic()
        command = [str(binary), "run", "main.flow", "--input", arguments]
        with subprocess.Popen(command, cwd=folder, env={"HOME": folder}, stdout=subprocess.PIPE) as run:
            assert run.stdout
            output = run.stdout.read()
            _, _, usage = os.wait4(run.pid, 0)
        seconds = time.monotonic() - start
    checksum = 0
    for _ in range(PIECES):
        checksum = zlib.crc32(PIECE, checksum)
    if json.loads(output or "null") != [SIZE, checksum, checksum]:
        sys.exit(f"The file did not arrive whole: {output.decode()}")
    # Linux counts in KiB.
    mib = usage.ru_maxrss / 1024
    print(f"{SIZE:,} bytes down, and twice up: {mib:.0f} MiB at the peak, in {seconds:.0f} s")
    return 0 if mib < LIMIT_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
