"""Which of a project's files pip may choose: those that the recipe names, and an sdist as a last resort.

A part of run_pip.py, which says what the orders are.
"""
from __future__ import annotations

import functools
import importlib
import tempfile
from typing import Any, Callable, NoReturn

from metadata import normal
from pip_store import Files, stated_hash


def project_of(link: Any) -> str:
    return normal(link.filename.partition("-")[0] if link.is_wheel else link.filename.rpartition("-")[0])


class Named:
    """The local wheels and the hashes that the recipe gives, by project, where their markers hold."""

    def __init__(self, items: list[dict[str, Any]]) -> None:
        self.wheels: dict[str, list[str]] = {}
        self.hashes: dict[str, set[str]] = {}
        requirements = importlib.import_module("pip._vendor.packaging.requirements")
        for item in items:
            try:
                requirement = requirements.Requirement(item["requirement"])
            except requirements.InvalidRequirement:
                continue  # pip gets the same line, and will say what is wrong.
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
            if item["wheel"]:
                self.wheels.setdefault(normal(requirement.name), []).append(item["wheel"])
            if item["hashes"]:
                self.hashes.setdefault(normal(requirement.name), set()).update(item["hashes"])

    def allows(self, link: Any, sha256: str) -> bool:
        listed = self.hashes.get(project_of(link))
        return not listed or not sha256 or sha256 in listed


def steer_choice(named: Named, pinned: list[str]) -> None:
    finder_class = importlib.import_module("pip._internal.index.package_finder").PackageFinder
    link_class = importlib.import_module("pip._internal.models.link").Link

    def candidates(finder: Any, project: str) -> list[Any]:
        if normal(project) in named.wheels:
            links = [link_class(url) for url in named.wheels[normal(project)]]
            return list(finder.evaluate_links(finder.make_link_evaluator(project), links))
        return [found for found in finder.find_all_candidates(project) if not pinned or found.link.filename in pinned]

    def find_best(finder: Any, project_name: str, specifier: Any = None, hashes: Any = None) -> Any:
        every = candidates(finder, project_name)
        listed = [found for found in every if named.allows(found.link, stated_hash(found.link))]
        evaluator = finder.make_candidate_evaluator(project_name=project_name, specifier=specifier, hashes=hashes)
        # A file with another hash comes last. It is then refused, which says more than that none was found.
        for group in (listed, every):
            for offered in ([found for found in group if found.link.is_wheel], group):
                result = evaluator.compute_best_candidate(offered)
                if result.best_candidate:
                    return result
        return result

    finder_class.find_best_candidate = functools.lru_cache(maxsize=None)(find_best)


def use_sdists(files: Files, known: dict[str, str], ask: Callable[[dict[str, str]], NoReturn]) -> None:
    """pip never unpacks an sdist. `known` has the metadata of some, by hash; for any other, `ask` is called."""
    preparing = importlib.import_module("pip._internal.operations.prepare")
    distribution_of = importlib.import_module("pip._internal.metadata").get_metadata_distribution
    formats = importlib.import_module("pip._internal.models.format_control").FormatControl
    formats.get_allowed_formats = lambda *_: frozenset({"binary", "source"})
    prepare_wheel = preparing.RequirementPreparer.prepare_linked_requirement

    def fetch(preparer: Any, requirement: Any) -> str:
        link, hashes = requirement.link, preparer._get_linked_req_hashes(requirement)
        if link.is_file:
            requirement.local_file_path = preparing.get_file_url(link, hashes=hashes).path
        else:
            requirement.local_file_path, _ = preparer._download(link, tempfile.mkdtemp())
            if hashes:
                hashes.check_against_path(requirement.local_file_path)
        return files.keep(preparer, requirement)

    def prepare(self: Any, requirement: Any, *arguments: Any, **options: Any) -> Any:
        link = requirement.link
        if link.is_wheel:
            return prepare_wheel(self, requirement, *arguments, **options)
        sha256 = files.take_stored(self, requirement) or fetch(self, requirement)
        name, version = normal(requirement.name), link.splitext()[0][len(requirement.name) + 1:]
        if self.download_dir:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        elif sha256 in known:
            metadata = known[sha256]
        else:
            ask({"name": name, "version": version, "file": link.filename, "sha256": sha256})
        distribution = distribution_of(metadata.encode(), link.filename, name)
        requirement.get_dist = lambda: distribution
        return distribution

    preparing.RequirementPreparer.prepare_linked_requirement = prepare
