"""Runs a command under caps, and writes what it cost: capped.py SECONDS MIB REPORT COMMAND...

It is a process of its own because a child's peak memory starts from its parent's, and the script holds large inputs.
Memory is watched, since a limit on address space would count what an allocator only reserves.
"""

import os
import resource
import select
import signal
import sys

# For a process that waits for ever, and so uses no CPU time.
WALL_SECONDS = 300


def main() -> None:
    seconds, mib, report, *command = sys.argv[1:]
    child = os.fork()
    if child == 0:
        resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds) + 1))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.execv(command[0], command)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(WALL_SECONDS)
    ended = os.pidfd_open(child)
    while not select.select([ended], [], [], 0.02)[0]:
        with open(f"/proc/{child}/statm") as pages:
            if int(pages.read().split()[1]) * resource.getpagesize() > int(mib) << 20:
                os.kill(child, signal.SIGKILL)
    _, status, usage = os.wait4(child, 0)
    with open(report, "w") as file:
        print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)


if __name__ == "__main__":
    main()
