"""Every fixture with an expect.json, on every interpreter that it suits."""

import json

import pytest

import scoring
from harness import FIXTURES, PYTHONS, eventually, started, states


def suits(python, expect):
    low, high = (tuple(map(int, v.rstrip("t").split(".")[:2])) for v in expect["python"])
    return (
        low <= python.version[:2] <= high
        and expect.get("freethreaded", False) in ("also", python.free_threaded)
        and all(map(python.has, expect.get("needs", [])))
    )


def cases():
    for path in sorted(FIXTURES.rglob("expect.json")):
        expect, name = json.loads(path.read_text()), path.parent.name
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


@pytest.mark.parametrize("folder, expect, python", list(cases()))
def test_case(folder, expect, python):
    with started(folder, python=python) as target:
        eventually(lambda: look(target, expect))
        # A look restarts the target's system calls, so the next one sees another state.
        eventually(lambda: look(target, expect), seconds=3)
        if expect["verdict"] != "deadlock":
            found = target.attach("--no-stop", "--watch=0")
            assert found["verdict"] != "deadlock", found["findings"][0]
        assert not states(target.pid) & set("TtZ")
