#!/usr/bin/env python3
"""Run real hangs on a real GPU, with and without the agent, and save each report.

`make gpu-kit` puts this beside all that it needs. CuPy, Numba and PyTorch are used where installed.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KIT = Path(__file__).resolve().parent
DEADLOCK, STUCK, HEALTHY = "gil-vs-cuda-callback", "waits-for-gpu", None
DRIVER_SCENES = {
    "occupancy_callback": DEADLOCK,
    "stream_callback": DEADLOCK,
    "synchronize_stream": DEADLOCK,
    "endless_kernel": STUCK,
    "healthy_work": HEALTHY,
}
FRAMEWORK_SCENES = {"callback": DEADLOCK, "endless": STUCK, "healthy": HEALTHY}


def look_at(command: list[str], with_agent: bool, saved: Path) -> str | None:
    """Saves a report of the scene; returns why there is none."""
    with tempfile.NamedTemporaryFile("r") as truth, tempfile.TemporaryFile("w+") as log:
        env = dict(os.environ, HANG_TRUTH=truth.name, HANG_TRACER=str(os.getpid()))
        if with_agent:
            env["CUDA_INJECTION64_PATH"] = str(KIT / "libpyhang-agent.so")
        scene = subprocess.Popen([sys.executable, "-B", *command], cwd=KIT, env=env, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while "READY" not in Path(truth.name).read_text():
                if scene.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    return f"the scene did not start: {log.read()[-300:]}"
                time.sleep(0.05)
            time.sleep(1)
            attach = [str(KIT / "pyhang"), "attach", str(scene.pid), "--json", "-o", str(saved)]
            return "pyhang gave no report" if subprocess.call(attach) > 1 else None
        finally:
            scene.kill()
            scene.wait()


def judge(saved: Path, pattern: str | None) -> str | None:
    report = json.loads(saved.read_text())
    first = report["findings"][0]
    if (report["verdict"] == "deadlock") == (pattern == DEADLOCK) and (
        pattern in (HEALTHY, first["pattern"])
    ):
        return None
    return f"{report['verdict']}, {first['pattern']}: {first['summary']}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=Path, default=KIT / "reports")
    folder = parser.parse_args().reports
    folder.mkdir(parents=True, exist_ok=True)
    cases = [(["main.py", scene], pattern) for scene, pattern in DRIVER_SCENES.items()]
    for framework in ("cupy", "numba", "torch"):
        if not importlib.util.find_spec(framework):
            print(f"skipped  {framework}: it is not installed")
            continue
        cases += [(["frameworks.py", framework, s], p) for s, p in FRAMEWORK_SCENES.items()]
    failures = 0
    for command, pattern in cases:
        for with_agent in (False, True):
            name = "-".join(command[1:] + ["agent"] * with_agent)
            saved = folder / f"{name}.json"
            problem = look_at(command, with_agent, saved) or judge(saved, pattern)
            print(f"FAILED   {name}: {problem}" if problem else f"passed   {name}", flush=True)
            failures += bool(problem)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
