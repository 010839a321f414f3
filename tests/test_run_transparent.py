"""While all is well, a job cannot tell that the watchdog is there."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest

from harness import PYHANG, eventually, meeting, states
from jobs import ENVIRONMENT, Reader, copy_suite, is_alive, run, running, scene

WITH_AND_WITHOUT_RELAY = pytest.mark.parametrize("flags", [[], ["--silence=1h"]], ids=str)


@WITH_AND_WITHOUT_RELAY
def test_input_output_and_status(flags):
    text = "größe\n" * 100_000
    done = run(*flags, "sh", "-c", "cat; echo trouble >&2; exit 42", "--help", input=text)
    assert (done.returncode, done.stdout, done.stderr) == (42, text, "trouble\n")


@WITH_AND_WITHOUT_RELAY
def test_what_a_process_inherits(flags):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for command in (
        ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
        ["env"],
    ):
        bare = subprocess.check_output(command, env=ENVIRONMENT, preexec_fn=prepare, text=True)
        assert run(*flags, *command, preexec_fn=prepare).stdout == bare


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSEGV])
def test_death_by_a_signal_is_passed_on(number):
    with running("sh", "-c", f"ulimit -c 0; kill -{number} $$") as (process, _):
        assert process.wait(60) == -number


@WITH_AND_WITHOUT_RELAY
def test_a_reader_that_leaves_breaks_the_pipe(flags):
    with running(*flags, "yes") as (process, output):
        output.until("y")
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE


@WITH_AND_WITHOUT_RELAY
def test_a_daemon_outlives_a_healthy_job_and_can_still_write(flags):
    with running(*flags, "sh", "-c", "(sleep 1; echo later) &") as (process, output):
        assert process.wait(60) == 0
        output.until("later")


def test_no_thread_is_stopped():
    assert run(*scene("count_wakings")).stdout == "undisturbed\n"


def test_a_suite_gives_the_same_output_and_status(tmp_path):
    copy_suite(tmp_path)
    command = [sys.executable, "-m", "pytest", "-q", "-k", "healthy or fails"]
    bare = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    watched = run("--timeout=10m", "--test-timeout=2s", "--", *command, cwd=tmp_path)
    assert (watched.returncode, watched.stderr) == (bare.returncode, "") == (1, "")
    assert re.sub(r"in \S+s", "", watched.stdout) == re.sub(r"in \S+s", "", bare.stdout)


def test_a_signal_reaches_whom_it_would_have_reached_once():
    with running(*scene("echo_signals")) as (process, output):
        output.until("parent", "child")
        process.send_signal(signal.SIGUSR1)
        output.until("parent SIGUSR1")
        os.killpg(process.pid, signal.SIGINT)
        output.until("parent SIGINT", "child SIGINT")
        process.send_signal(signal.SIGINT)
        while output.text.count("parent SIGINT") < 2:
            output.read_more()
        os.killpg(process.pid, signal.SIGHUP)
        lines = output.until("parent SIGHUP", "child SIGHUP").splitlines()
        assert process.poll() is None
    assert "child SIGUSR1" not in lines
    assert (lines.count("parent SIGINT"), lines.count("child SIGINT")) == (2, 1)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_killing_the_watchdog_kills_the_job(kill):
    with running(*scene("scatter")) as (process, output):
        while output.text.count("\n") < 3:
            output.read_more()
        kill(process.pid, signal.SIGKILL)
        eventually(lambda: meeting(output.text.split(), lambda pids: not any(map(is_alive, pids))))


@WITH_AND_WITHOUT_RELAY
def test_a_terminal_and_job_control(flags):
    shell, terminal = pty.fork()
    if not shell:
        os.execvpe("bash", ["bash", "--norc", "-i"], ENVIRONMENT | {"PS1": "$ ", "HISTFILE": ""})
    screen = Reader(terminal)

    def type_in(keys, expected):
        screen.text = ""
        os.write(terminal, keys.encode())
        return screen.until(expected)

    try:
        screen.until("$ ")
        command = shlex.join([PYHANG, "run", *flags, *scene("converse")])
        type_in(f"{command}\n", "terminal: True")
        type_in("one\n", "heard one")
        type_in("\x1a", "Stopped")
        watchdog = re.search(r"pid=(\d+)", type_in("echo pid=$(jobs -p) $((6*7))\n", " 42"))[1]
        assert states(watchdog) == {"T"}
        type_in("fg\n", "converse")
        type_in("two\n", "heard two")
        type_in("\x03", "interrupted once")
        type_in("echo status=$?\n", "status=0")
    finally:
        os.close(terminal)
        os.waitpid(shell, 0)


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ([], 125, "run needs a command"),
        (["--timeout=soon", "true"], 125, "--timeout takes a time such as 500ms, 90s or 1h30m"),
        (["--on-deadlock=pray", "true"], 125, "auto, kill or report"),
        (["--report-signal=KILL", "true"], 125, "cannot be SIGKILL"),
        (["--report-signal=USR3", "true"], 125, '"USR3"'),
        (["--artifacts=/dev/null/reports", "true"], 125, "cannot write to /dev/null/reports"),
        (["-o", "/no/such/report", "true"], 125, "cannot write /no/such/report"),
        (["/dev/null"], 126, "Permission denied"),
        (["no-such-command"], 127, "cannot run no-such-command"),
    ],
)
def test_failures_of_its_own(arguments, status, cause):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr
