"""Starts fixtures/load/workload, and reads the counters that it shares with us."""

from __future__ import annotations

import mmap
import os
import resource
import signal
import struct
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
SOURCE = FIXTURES / "load/workload"
SLOTS = [
    "ready",
    "gap_first",
    "gap_last",
    "beats",
    "epoll_wait",
    "sigtimedwait",
    "nanosleep",
    "signals",
    "short",
]
DEPTH = 40
PAGE = 4096


class Workload:
    def __init__(
        self, python: str, kind: str, threads: int, *flags: str, launcher: Sequence[str] = ()
    ) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="pyhang-")
        self.folder = Path(self.scratch.name)
        library, counters = self.folder / "libprobe.so", self.folder / "counters"
        flags_for_cc = ["-O2", "-g", "-shared", "-fPIC", "-pthread"]
        subprocess.check_call(["cc", *flags_for_cc, SOURCE / "probe.c", "-o", library])
        counters.write_bytes(bytes(PAGE))
        with counters.open("r+b") as file:
            self.page = mmap.mmap(file.fileno(), PAGE)
        self.process = subprocess.Popen(
            [
                *launcher,
                python,
                "-B",
                SOURCE / "target.py",
                library,
                counters,
                kind,
                f"--threads={threads}",
                *flags,
            ],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            env=dict(os.environ, PYTHONPATH=str(FIXTURES), HANG_TRACER=str(os.getpid())),
        )
        self.pid = self.process.pid

    def __enter__(self) -> Workload:
        deadline = time.monotonic() + 90
        while not self["ready"]:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError("the workload did not start")
            time.sleep(0.02)
        time.sleep(0.2)
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.scratch.cleanup()

    def __getitem__(self, slot: str) -> int:
        return int(struct.unpack_from("q", self.page, 8 * SLOTS.index(slot))[0])

    def dump_core(self) -> Path:
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.prlimit(self.pid, resource.RLIMIT_CORE, (limit, limit))
        self.process.send_signal(signal.SIGABRT)
        self.process.wait()
        return next(self.folder.glob("core*"))

    def reset(self) -> None:
        self.page[8 : 8 * len(SLOTS)] = bytes(8 * (len(SLOTS) - 1))

    def longest_pause_ms(self) -> float:
        time.sleep(0.05)
        return max(self["gap_first"], self["gap_last"]) / 1e6
