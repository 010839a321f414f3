"""Run by generate_layouts.py in each interpreter: prints what src/python/bytecode.c needs.

That is two lines with a character for each opcode, specialized ones included: its kind, and the
number of cache entries that follow it, counted from "0".
"""

import dis
import fnmatch
import opcode
import sys

KINDS = {
    "p": ["LOAD_FAST*_LOAD_FAST*"],  # two locals, in the halves of the argument
    "s": ["STORE_FAST_LOAD_FAST"],
    "l": ["LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW"],
    "c": ["LOAD_DEREF"],
    "N": ["LOAD_GLOBAL"] if sys.version_info >= (3, 11) else [],  # the lowest bit is a flag
    "n": ["LOAD_GLOBAL", "LOAD_NAME"],
    "A": ["LOAD_ATTR"] if sys.version_info >= (3, 12) else [],  # likewise
    "a": ["LOAD_ATTR", "LOAD_METHOD"],
    "(": ["CALL", "PRECALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW"],
    "_": ["PUSH_NULL"],
    "x": ["EXTENDED_ARG"],
    "w": ["SETUP_WITH", "SETUP_ASYNC_WITH", "BEFORE_WITH"],
    "S": ["LOAD_SPECIAL"],
    "h": ["WITH_EXCEPT_START"],
}


def general_name(name: str) -> str:
    families = getattr(opcode, "_specializations", {})
    name = name.replace("INSTRUMENTED_", "")
    return next((general for general, special in families.items() if name in special), name)


def kind(name: str) -> str:
    matching = (k for k, names in KINDS.items() if any(fnmatch.fnmatch(name, n) for n in names))
    return next(matching, ".")


def caches(name: str) -> str:
    counts = getattr(opcode, "_inline_cache_entries", {})
    if isinstance(counts, list):
        counts = dict(zip(opcode.opname, counts))
    return chr(ord("0") + counts.get(name, 0))


if __name__ == "__main__":
    names = [general_name(name) for name in getattr(dis, "_all_opname", opcode.opname)[:256]]
    print("".join(map(kind, names)))
    print("".join(map(caches, names)))
