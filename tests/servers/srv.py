"""Runs a command beside a MongoDB that DNS lists under shop.flow.test.

The driver asks the name servers of /etc/resolv.conf, at port 53. So this runs under `unshare -rmn`, where that file and
the network are its own.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading

PORT = 27099
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
A, SRV = 1, 33


def name(text: str) -> bytes:
    return b"".join(bytes([len(label)]) + label.encode() for label in text.split(".")) + b"\0"


RECORDS = {
    (name("_mongodb._tcp.shop.flow.test"), SRV): struct.pack("!3H", 0, 0, PORT) + name("db.flow.test"),
    (name("db.flow.test"), A): socket.inet_aton("127.0.0.1"),
}


def answer(server: socket.socket) -> None:
    while True:
        query, client = server.recvfrom(4096)
        end = query.index(0, 12) + 1
        (kind,) = struct.unpack_from("!H", query, end)
        data = RECORDS.get((query[12:end].lower(), kind))
        reply = query[:2] + struct.pack("!5H", 0x8580, 1, bool(data), 0, 0) + query[12 : end + 4]
        if data:
            reply += struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(data)) + data
        server.sendto(reply, client)


dns = socket.socket(type=socket.SOCK_DGRAM)
fcntl.ioctl(dns, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
dns.bind(("127.0.0.1", 53))
threading.Thread(target=answer, args=[dns], daemon=True).start()
with open("resolv.conf", "w") as file:
    file.write("nameserver 127.0.0.1\n")
subprocess.run(["mount", "--bind", "resolv.conf", "/etc/resolv.conf"], check=True)

os.makedirs("data", exist_ok=True)
options = ["--dbpath", "data", "--bind_ip", "127.0.0.1", "--port", str(PORT), "--nounixsocket"]
with subprocess.Popen(["mongod", *options], stdout=subprocess.PIPE) as mongod:
    assert mongod.stdout
    next(line for line in mongod.stdout if b"Waiting for connections" in line)
    threading.Thread(target=mongod.stdout.read, daemon=True).start()
    code = subprocess.call(sys.argv[1:])
    mongod.kill()
sys.exit(code)
