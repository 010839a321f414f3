#!/usr/bin/env python3
"""Measure `pyhang report` on thousands of ranks: those of a real torchrun job, multiplied.

Needs GNU time, and an interpreter that has torch.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workload import FIXTURES

LATE_RANK = 7


def real_reports(pyhang: str, python: str, folder: Path) -> tuple[str, str]:
    """Of a rank that waits in all_reduce, and of the late one that it waits for."""
    for source in ("ranks/torch/main.py", "ranks/guilt.py", "truth.py"):
        shutil.copy(FIXTURES / source, folder)
    (folder / "scene").write_text("late")
    truth = folder / "truth"
    truth.touch()
    command = [python, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    env = dict(os.environ, HANG_TRUTH=str(truth), HANG_TRACER=str(os.getpid()))
    command += ["--nproc-per-node=2", "main.py"]
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL) as launcher:
        try:
            while "READY" not in truth.read_text():
                if launcher.poll() is not None:
                    sys.exit(f"{python} cannot run torchrun; choose one with --job-python")
                time.sleep(0.1)
            time.sleep(1)
            pids = dict(map(str.split, truth.read_text().splitlines()))
            waiting, late = (
                subprocess.check_output([pyhang, "attach", "--json", pids[role]], text=True)
                for role in ("rank0", "rank1")
            )
            return waiting, late
        finally:
            with contextlib.suppress(ProcessLookupError):
                launcher.send_signal(signal.SIGTERM)


def multiply(waiting: str, late: str, size: int, folder: Path) -> None:
    """Each rank gets a host, and addresses, of its own."""
    folder.mkdir()
    host = json.dumps(json.loads(waiting)["hosts"][0])
    for rank in range(size):
        text = (late if rank == LATE_RANK else waiting).replace(host, f'"node{rank}"')
        text = re.sub(r'"rank":\d+', f'"rank":{rank}', text)
        text = text.replace('"size":2', f'"size":{size}').replace('"0-1"', f'"0-{size - 1}"')
        text = text.replace('"address":"0x', f'"address":"0x{rank + 1:x}')
        (folder / f"{rank}.json").write_text(text)


def measure(command: list[str], usage: Path, size: int, runs: int) -> tuple[float, float]:
    seconds, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        output = subprocess.check_output(["time", "-qf", "%M", "-o", usage, *command])
        seconds.append(time.perf_counter() - start)
        peaks.append(int(usage.read_text()) / 1024)
        if f"rank {LATE_RANK} has not arrived, and ranks 0-6,8-{size - 1}".encode() not in output:
            sys.exit("the report does not name the late rank")
    return statistics.median(seconds), max(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pyhang", default="build/pyhang")
    parser.add_argument("--job-python", default=sys.executable, help="an interpreter with torch")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        waiting, late = real_reports(options.pyhang, options.job_python, Path(scratch))
        print(f"{f'joining {len(waiting) >> 10} KiB a rank':28}{'wall s':>10}{'peak MiB':>10}")
        for size in (410, 4096):
            folder = Path(scratch, str(size))
            multiply(waiting, late, size, folder)
            for name in ("text", "json", "html"):
                command = [options.pyhang, "report", "--format", name, str(folder)]
                seconds, peak = measure(command, Path(scratch, "usage"), size, options.runs)
                print(f"  {f'{size} ranks, {name}':26}{seconds:10.2f}{peak:10.1f}")


if __name__ == "__main__":
    main()
