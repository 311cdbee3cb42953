"""Finds and downloads the sdist for a requirement, with pip and under the user's settings for it.

`pip download` would run the sdist's build backend on the host to learn its name, so this asks pip's
own finder instead.
"""
from __future__ import annotations

import hashlib
import logging
import os
import re
from pathlib import Path
from typing import Any

from env_packages import HOST, Refusal, allows, normal, parse_requirement, pip_module


class Complaints(logging.Handler):
    """pip takes an index that it cannot reach for one that lacks the package, and only logs why."""

    def __init__(self) -> None:
        super().__init__()
        self.last = ""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message.startswith("Could not fetch URL") and "404" not in message:
            self.last = message


def choose(finder: Any, requirement: Any) -> Any:
    complaints, logger = Complaints(), logging.getLogger("pip._internal.index")
    logger.addHandler(complaints)
    logger.setLevel(logging.DEBUG)
    best = finder.find_best_candidate(requirement.name, requirement.specifier).best_candidate
    if best:
        return best
    if complaints.last:
        raise Refusal(f"pip: {complaints.last}\nCheck the network and 'pip config list'.", HOST)
    versions = sorted({candidate.version for candidate in finder.find_all_candidates(requirement.name)})
    newest = f"The newest that it has: {', '.join(map(str, versions[-5:]))}.\n" if versions else ""
    raise Refusal(f"pip's index has no source of {requirement.name}{requirement.specifier} for this Python\n{newest}"
                  "If the project publishes only wheels, install one with pip, or name its git repository here.")


def download(session: Any, link: Any, path: Path) -> None:
    partial = path.with_name("download.partial")
    try:
        with session.get(link.url_without_fragment, headers={"Accept-Encoding": "identity"}, stream=True) as answer:
            answer.raise_for_status()
            # Not iter_content(), which would unpack a .tar.gz that the server calls gzip-encoded.
            data = answer.raw.read()
    except Exception as error:  # Their classes differ from pip to pip.
        raise Refusal(f"cannot download {path.name}: {error}", HOST) from error
    if link.hash and hashlib.new(link.hash_name, data).hexdigest() != link.hash:
        raise Refusal(f"{path.name} does not have the {link.hash_name} that the index gives for it", HOST)
    partial.write_bytes(data)
    partial.replace(path)


def find_sdist(line: str, folder: str, kept: dict[str, str], offline: bool) -> dict[str, str]:
    """`kept` is an earlier answer, or empty. It stands for as long as it fits."""
    try:
        requirement = parse_requirement(line)
    except ValueError as error:
        raise Refusal(f"'{line}' is no folder, archive, URL or requirement\n{error}") from error
    if kept and os.path.isfile(kept["path"]) and allows(requirement, kept["version"]):
        return kept
    if offline:
        raise Refusal(f"{line} has not been downloaded yet, and --offline forbids that")
    command = pip_module("_internal.commands").create_command("download")
    options, _ = command.parse_args(["--no-input", "--no-cache-dir"])
    options.format_control = pip_module("_internal.models.format_control").FormatControl({":all:"}, set())
    with command.main_context():
        session = command.get_default_session(options)
        best = choose(command._build_package_finder(options, session), requirement)
        ending = re.sub(r"[^\w.]", "", best.link.ext)
        path = Path(folder, f"{normal(requirement.name)}-{best.version}{ending}")
        path.parent.mkdir(exist_ok=True)
        download(session, best.link, path)
    return {"path": str(path), "version": str(best.version)}
