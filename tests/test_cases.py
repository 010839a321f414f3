"""Every fixture with an expect.json, on every interpreter that it suits."""

import json
import signal

import pytest

import scoring
from harness import FIXTURES, PYTHONS, eventually, needs_cores, report, started, states


def suits(python, expect):
    low, high = (tuple(map(int, v.rstrip("t").split(".")[:2])) for v in expect["python"])
    return (
        low <= python.version[:2] <= high
        and expect.get("freethreaded", False) in ("also", python.free_threaded)
        and all(map(python.has, expect.get("needs", [])))
    )


def cases(wanted):
    for path in sorted(FIXTURES.rglob("expect.json")):
        expect, name = json.loads(path.read_text()), path.parent.name
        if not wanted(expect):
            continue
        suited = [python for python in PYTHONS if suits(python, expect)]
        for python in suited:
            yield pytest.param(path.parent, expect, python, id=f"{name}-{python}")
        if not suited:
            needs = [f"Python {'-'.join(expect['python'])}", *expect.get("needs", [])]
            skip = pytest.mark.skip(reason=f"{name} needs {', '.join(needs)}")
            yield pytest.param(path.parent, expect, None, id=name, marks=skip)


def look(target, expect, *flags):
    found = target.attach(*flags)
    if found["verdict"] == "deadlock" and expect["verdict"] != "deadlock":
        pytest.fail(f"a false deadlock: {found['findings'][0]}")
    scoring.check(expect, found, target.roles)
    return found


@pytest.mark.parametrize("folder, expect, python", list(cases(lambda e: e["verdict"] != "crashed")))
def test_case(folder, expect, python):
    with started(folder, python=python) as target:
        eventually(lambda: look(target, expect))
        # A look restarts the target's system calls, so the next one sees another state.
        eventually(lambda: look(target, expect), seconds=3)
        if expect["verdict"] != "deadlock":
            found = target.attach("--no-stop", "--watch=0")
            assert found["verdict"] != "deadlock", found["findings"][0]
        assert not states(target.pid) & set("TtZ")


def fits_a_core(expect):
    kinds = {kind for _, kind, _ in expect["waits"]}
    return expect.get("core", True) and not kinds & {
        "pipe",
        "socket",
        "file-lock",
        "child",
        "process-lock",
    }


@needs_cores
@pytest.mark.parametrize("folder, expect, python", list(cases(fits_a_core)))
def test_core_of_case(folder, expect, python):
    with started(folder, python=python) as target:
        crashes = expect["verdict"] == "crashed"
        if not crashes:
            eventually(lambda: look(target, expect))
        found = report("core", target.core(None if crashes else signal.SIGABRT))
        if expect["verdict"] in ("deadlock", "crashed"):
            scoring.check(expect, found, target.roles)
        else:
            # One instant cannot tell a busy process from a waiting one.
            assert found["verdict"] in ("running", "waiting"), found["findings"][0]
            scoring.check_lines(expect, found, target.roles)
