"""The completions, in the shells themselves."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from harness import PYHANG, ROOT
from jobs import Reader

CASES = [("att", "attach"), ("attach --mat", "--match"), ("run --on-deadlock k", "kill")]


def in_bash(share, line):
    script = f"""
        . {share}/bash-completion/completions/pyhang
        COMP_WORDS=(pyhang {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _pyhang pyhang "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}"
    """
    return subprocess.check_output(["bash", "-c", script], text=True).strip()


def in_fish(share, line):
    script = f"source {share}/fish/vendor_completions.d/pyhang.fish; complete -C 'pyhang {line}'"
    env = os.environ | {"HOME": str(share)}
    return (
        subprocess.check_output(["fish", "-c", script], text=True, env=env).split("\t")[0].strip()
    )


def in_zsh(share, line):
    (share / ".zshrc").write_text(
        f"fpath+={share}/zsh/site-functions; autoload compinit; compinit -u -D; PS1='ready> '\n"
        'pyhang() { echo "last=${@[-1]}=$((6*7))" }\n'
    )
    shell, terminal = pty.fork()
    if not shell:
        os.execvpe(
            "zsh", ["zsh", "-d", "-i"], os.environ | {"ZDOTDIR": str(share), "TERM": "vt100"}
        )
    try:
        screen = Reader(terminal)
        screen.until("ready> ")
        os.write(terminal, f"pyhang {line}\t\n".encode())
        return screen.until("=42").rpartition("last=")[2].partition("=")[0]
    finally:
        os.kill(shell, signal.SIGKILL)
        os.waitpid(shell, 0)
        os.close(terminal)


@pytest.mark.parametrize("shell, complete", [("bash", in_bash), ("zsh", in_zsh), ("fish", in_fish)])
def test_commands_options_and_values(shell, complete, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    subprocess.check_call([sys.executable, ROOT / "scripts/completions.py", PYHANG, tmp_path])
    assert [complete(tmp_path, line) for line, _ in CASES] == [wanted for _, wanted in CASES]
