"""Runs jobs under the watchdog."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path

from harness import FIXTURES, PATIENCE, PYHANG, PYTHON, build, pyhang

ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
ENVIRONMENT.update(PYTHONDONTWRITEBYTECODE="1", PYTHONPATH=str(FIXTURES))


def scene(*arguments, python=PYTHON):
    return [python.path, str(FIXTURES / "jobs/scenes/main.py"), *map(str, arguments)]


def run(*arguments, env=None, **options):
    return pyhang("run", *arguments, env=ENVIRONMENT | (env or {}), **options)


def copy_suite(folder):
    shutil.copy(FIXTURES / "jobs/suite/test_store.py", folder)
    shutil.copy(FIXTURES / "owned/gil-vs-mutex-ctypes-callback/store.c", folder)
    build(folder, PYTHON)


@contextlib.contextmanager
def running(*arguments):
    """In a session without a terminal, as under CI, with both outputs in one pipe."""
    process = subprocess.Popen(
        [PYHANG, "run", *map(str, arguments)],
        env=ENVIRONMENT,
        start_new_session=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    try:
        yield process, Reader(process.stdout.fileno())
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()
        process.stdout.close()


class Reader:
    def __init__(self, descriptor):
        self.descriptor, self.text = descriptor, ""

    def until(self, *wanted):
        while not all(part in self.text for part in wanted):
            self.read_more()
        return self.text

    def read_more(self):
        ready = select.select([self.descriptor], [], [], PATIENCE)[0]
        more = os.read(self.descriptor, 65536) if ready else b""
        assert more, f"nothing more came after: {self.text}"
        self.text += more.decode(errors="replace")


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2][1] != "Z"
    return False


def child_named(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(c) for c in children if Path(f"/proc/{c}/comm").read_text().strip() == name][0]
