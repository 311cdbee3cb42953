"""setuptools compiles every file of an extension again. This skips each compile that setup.py starts, by
whatever means, if its command and all the files that it read are as they were.

As a program it runs one compile and records it: cudabox_compiles.py RECORD OUTPUT DEPFILE COMMAND...
"""
from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from typing import Any

RECORDS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "compiles")
COMPILER = re.compile(r"(.*-)?(nvcc|gcc|g\+\+|cc|c\+\+|clang|clang\+\+)")
COMPILING = {"-c", "--compile", "-dc", "--device-c"}
SOURCE = re.compile(r"[^-].*\.(c|cc|cpp|cxx|c\+\+|C|cu)")
# With these, the list of inputs would lack some, or would not be made.
UNFOLLOWED = re.compile(r"@.*|-M+|-MMD|-E|-optf|--options-file.*|--generate-.*dependencies.*|-fprofile-use.*")
FIRST_VARIABLES = dict(os.environ)


@functools.lru_cache(maxsize=None)
def digest(path: str, changed: int) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def state_of(path: str) -> str:
    """By contents, since setup.py may write the same header each time. What is read-only is pinned."""
    try:
        return digest(path, os.stat(path).st_ctime_ns) if not os.statvfs(path).f_flag & os.ST_RDONLY else "pinned"
    except OSError:
        return "absent"


def is_current(record: str) -> bool:
    try:
        with open(record) as file:
            return all(state_of(path) == state for path, state in json.load(file).items())
    except (OSError, ValueError):
        return False


def value_of(option: str, words: list[str]) -> str | None:
    return words[words.index(option) + 1] if option in words[:-1] else None


def split(command: Any, shell: bool) -> list[str]:
    """Empty if it takes a shell to tell the words."""
    if not shell:
        return [os.fsdecode(word) for word in command] if isinstance(command, (list, tuple)) else []
    if not isinstance(command, str) or re.search(r"[|&;<>()$`*?\[{~#\n]", command):
        return []
    try:
        return shlex.split(command)
    except ValueError:
        return []


def replace(words: list[str], cwd: Any, env: Any) -> list[str] | None:
    """What to run in place of a command, or None to run it as it is."""
    if not words or not COMPILER.fullmatch(os.path.basename(words[0])) or not {"setuptools", "distutils"} & set(
            sys.modules):
        return None
    output, depfile = value_of("-o", words), value_of("-MF", words)
    if not output or not COMPILING & set(words) or sum(bool(SOURCE.fullmatch(word)) for word in words) != 1 \
            or any(map(UNFOLLOWED.fullmatch, words)) or ("-MD" in words) != bool(depfile):
        return None
    # A change of the recipe's variables has given a new tree, which leaves those that setup.py sets.
    variables = sorted(item for item in (os.environ if env is None else env).items()
                       if FIRST_VARIABLES.get(item[0]) != item[1] and item[0] != "MAX_JOBS")
    key = repr([words, os.path.abspath(cwd or "."), variables])
    record = os.path.join(RECORDS, hashlib.sha256(key.encode()).hexdigest())
    if is_current(record):
        return ["true"]
    if not depfile:
        depfile = f"{record}.d"
        words = [*words, "-MD", "-MF", depfile]
    return [sys.executable, "-ISB", os.path.abspath(__file__), record, output, depfile, *words]


def watch() -> None:
    start_process, system = subprocess.Popen.__init__, os.system

    @functools.wraps(start_process)
    def start_instead(self: Any, args: Any, *more: Any, **options: Any) -> None:
        words = [] if more or options.get("executable") else split(args, options.get("shell", False))
        instead = replace(words, options.get("cwd"), options.get("env"))
        if instead:
            args, options["shell"] = instead, False
        start_process(self, args, *more, **options)

    def system_instead(command: Any) -> int:
        instead = replace(split(command, True), None, None)
        return system(shlex.join(instead) if instead else command)

    setattr(subprocess.Popen, "__init__", start_instead)
    setattr(os, "system", system_instead)


def read_depfile(path: str) -> list[str]:
    with open(path, errors="surrogateescape") as file:
        rule = file.read().replace("\\\n", " ").partition("\n")[0]
    words = re.findall(r"(?:\\[ #]|\S)+", rule.partition(": ")[2])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def run(record: str, output: str, depfile: str, *command: str) -> int:
    os.makedirs(RECORDS, exist_ok=True)
    # Else a setup.py that ignores the failure would link the old object.
    for path in record, output:
        if os.path.isfile(path):
            os.unlink(path)
    status = subprocess.call(command)
    inputs = read_depfile(depfile) if status == 0 and os.path.exists(depfile) else []
    states = {os.path.abspath(path): state_of(os.path.abspath(path)) for path in [output, *inputs]}
    if inputs and "absent" not in states.values():
        with open(record, "w") as file:
            json.dump({path: state for path, state in states.items() if state != "pinned"}, file)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
