"""Runs the CUDA scenes on the doubles of NVIDIA's libraries. None of it is evidence about a GPU."""

import functools
import os
import subprocess
import tempfile

from harness import FIXTURES, pyhang, report, started

AGENT = pyhang("--cuda-agent-path").stdout.strip()


@functools.cache
def built(*flags):
    folder = tempfile.TemporaryDirectory(prefix="pyhang-doubles-")
    subprocess.run([FIXTURES / "doubles/build.sh", folder.name, *flags], check=True)
    return folder


def modes(*flags, **chosen):
    """The variables that select the doubles; `sync="poll"` stands for DOUBLE_SYNC=poll."""
    chosen = {f"DOUBLE_{key.upper()}": str(value) for key, value in chosen.items()}
    return {"LD_LIBRARY_PATH": built(*flags).name, **chosen}


def scene(name, *flags, agent=False, **chosen):
    variables = modes(*flags, **chosen) | ({"CUDA_INJECTION64_PATH": AGENT} if agent else {})
    return started("scenes/cuda", name, variables=variables)


def probed(target, *flags, **chosen):
    return report("attach", target.pid, *flags, env=os.environ | modes(**chosen))


def cuda_of(found):
    return found["processes"][0]["cuda"]
