"""Runs pip on the host, where no code of a package may run.

    run_pip.py ORDERS ARGUMENT...

ORDERS is a JSON file with these keys:

    installed  Folders of packages that pip is to count as installed.
    index      The URL of the recipe's `pip_index`, if it has one.
    wheels     The URLs of the wheels on this machine that it holds with no page for their project.
    pinned     The names of the files to fetch, if their hashes are known.
    archives   The folders in which the store and the site's store have files by their sha256.
    kept       Another such folder, which gets the files that pip downloads.
    notes      A folder for notes of which file has which hash.
    named      [{"requirement", "wheel", "hashes"}], for those that name a local wheel or hashes.
    sdists     The metadata of sdists, by hash. Without this key, pip takes only wheels.
    cross      In a cross cell: the "machine" and the "python" version that markers are to see, and the
               "programs", whose wheels are chosen by the "builders_tags".
    found      A JSON file to write. Its "paths" says by hash where the files are that pip has read.
               Its "unbuilt" is the sdist, if pip has stopped at one whose metadata it lacks.

It must run on Python 3.7, and with pip from 23.3.
"""
from __future__ import annotations

import functools
import importlib
import importlib.machinery
import json
import os
import platform
import re
import ssl
import subprocess
import sys
import urllib.parse
from typing import Any, NoReturn

import pip_choice
import pip_store
from metadata import normal
from pip_choice import project_of

# The exit statuses, and the start of a line, that channel/pip.c knows.
REFUSED, UNBUILT, UNLISTED, UNREADABLE = 65, 66, 67, 69
ONLY_THERE = "Only from pip_index: "

PAGE_TYPES = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01"
FORBIDDEN, ABSENT = 403, (404, 410)


class NothingToImport(importlib.machinery.FileFinder):
    """For a folder whose metadata may be read, but whose modules must not be loaded."""

    def find_spec(self, fullname: str, target: Any = None) -> None:
        return None


def show_installed(folders: list[str]) -> None:
    def finder(folder: str) -> NothingToImport:
        if folder not in folders:
            raise ImportError(folder)
        return NothingToImport(folder)

    sys.path_hooks.insert(0, finder)
    sys.path.extend(folders)


def refuse(reason: str, status: int = REFUSED) -> NoReturn:
    print(reason, file=sys.stderr, flush=True)
    # pip would catch any exception, and add a traceback.
    os._exit(status)


def describe(requirement: Any) -> str:
    parent = getattr(requirement.comes_from, "name", None)
    return f"{requirement.link.url} (which {parent} needs)" if parent else str(requirement.link.url)


def refuse_all_but_wheels(takes_sdists: bool) -> None:
    """--only-binary does not hold for a URL: pip would fetch that, and call its build backend."""
    preparer = importlib.import_module("pip._internal.operations.prepare").RequirementPreparer
    prepare_wheel = preparer.prepare_linked_requirement

    def prepare(self: Any, requirement: Any, *arguments: Any, **options: Any) -> Any:
        link = requirement.link
        is_sdist = takes_sdists and not requirement.req.url and not link.is_existing_dir()
        if requirement.editable or link.is_vcs or not (link.is_wheel or is_sdist):
            refuse(f"{describe(requirement)} is not a wheel, and pip would run its code outside a box")
        named_by_package = requirement.comes_from and getattr(requirement.req, "url", None)
        named_by_server = str(link.comes_from).startswith("http")
        if link.scheme == "file" and (named_by_package or named_by_server):
            refuse(f"{describe(requirement)} is a file of this machine, which no package or server may name")
        return prepare_wheel(self, requirement, *arguments, **options)

    preparer.prepare_linked_requirement = preparer.prepare_editable_requirement = prepare


def refuse_programs() -> None:
    """Every version of pip builds in a child process, so this holds whatever else it changes."""
    start = subprocess.Popen.__init__

    def checked(self: Any, args: Any, *arguments: Any, **options: Any) -> None:
        # The user's keyring may have the password of an index.
        if os.path.basename(args[0]) != "keyring":
            raise PermissionError(f"cudabox does not let pip run {args[0]}")
        start(self, args, *arguments, **options)

    setattr(subprocess.Popen, "__init__", checked)


def trust_named_certificates() -> None:
    """By itself, pip heeds SSL_CERT_FILE only from 24.2, and only on Python 3.10 or newer."""
    load = ssl.SSLContext.load_verify_locations

    def load_both(self: ssl.SSLContext, *arguments: Any, **options: Any) -> None:
        load(self, *arguments, **options)
        self.set_default_verify_paths()

    setattr(ssl.SSLContext, "load_verify_locations", load_both)


class Unreadable(Exception):
    """The index did not say whether it has a project."""


def files_of(project: str, links: list[Any]) -> list[Any]:
    return [link for link in links if project_of(link) == project]


def links_on(page: Any) -> list[Any]:
    if not page.ok:
        return []
    collector = importlib.import_module("pip._internal.index.collector")
    content = collector.IndexContent(page.content, page.headers.get("Content-Type", ""), encoding=None,
                                     url=page.url, cache_link_parsing=False)
    return list(collector.parse_links(content))


class RecipesIndex:
    """Read here, since pip takes a page that it cannot get for a project that the index lacks."""

    def __init__(self, url: str, wheels: list[str], session: Any) -> None:
        self.link = importlib.import_module("pip._internal.models.link").Link
        self.url = urllib.parse.urlsplit(url)
        self.is_local = self.url.scheme == "file"
        self.is_page = self.url.path.endswith((".html", ".htm"))
        self.wheels = [self.link(wheel) for wheel in wheels]
        self.session = session
        # So that pip sends the index's login for its files too.
        session.update_index_urls([*(session.auth.index_urls or []), url])
        self.top: Any = None
        self.top_links: list[Any] = []

    def get(self, path: str) -> Any:
        url = self.url._replace(path=path).geturl()
        if not self.session.is_secure_origin(self.link(url)):
            raise Unreadable("pip takes plain HTTP only from a host that its setting 'trusted-host' names")
        try:
            page = self.session.get(url, headers={"Accept": PAGE_TYPES, "Cache-Control": "max-age=0"})
        except Exception as error:  # Their classes differ from pip to pip.
            reason = str(getattr(error, "context", None) or error)
            # A query may hold a token.
            raise Unreadable(re.sub(r"\?\S*", "", reason)) from error
        if not page.ok and page.status_code not in (FORBIDDEN, *ABSENT):
            raise Unreadable(f"it answers with HTTP {page.status_code}")
        return page

    def read_top(self) -> None:
        """The index's own page, which may link to wheels instead of projects."""
        if self.top is not None:
            return
        self.top = self.get(f"{self.url.path}/index.html" if self.is_local and not self.is_page else self.url.path)
        if b".whl" in self.top.content:
            # The local files that a local page links to are among `wheels`.
            self.top_links = [link for link in links_on(self.top) if not (self.is_local and link.is_file)]

    def on_project_page(self, project: str) -> list[Any]:
        page = self.get(f"{self.url.path.rstrip('/')}/{project}/{'index.html' if self.is_local else ''}")
        if page.status_code == FORBIDDEN:
            # An index in a storage bucket, as PyTorch's is, says so of whatever it lacks. If it shows
            # nothing at all, the login is wrong.
            self.read_top()
            if not self.top.ok:
                raise Unreadable(f"it answers with HTTP {FORBIDDEN}")
        return files_of(project, links_on(page))

    def files(self, project: str) -> list[Any]:
        if self.is_local and not os.path.exists(urllib.parse.unquote(self.url.path)):
            raise Unreadable("there is no such file or folder")
        found = [] if self.is_page else self.on_project_page(project)
        if found:
            return found
        self.read_top()
        if self.is_page and not self.top.ok:
            raise Unreadable("there is no such page, or it is forbidden")
        return files_of(project, self.wheels + self.top_links)


def use_index(url: str, wheels: list[str], pinned: list[str]) -> None:
    """To pip all indexes are equal, so whoever publishes a higher version in another one would win."""
    finder_class = importlib.import_module("pip._internal.index.package_finder").PackageFinder
    find_as_usual = finder_class.find_all_candidates

    @functools.lru_cache(maxsize=None)
    def index_of(finder: Any) -> RecipesIndex:
        return RecipesIndex(url, wheels, finder._link_collector.session)

    def usable(finder: Any, project: str, files: list[Any]) -> Any:
        return finder.evaluate_links(finder.make_link_evaluator(project), files)

    def find_to_choose(finder: Any, project: str) -> Any:
        try:
            files = index_of(finder).files(normal(project))
        except Unreadable as error:
            refuse(" ".join(str(error).split()), UNREADABLE)
        if not files:
            return find_as_usual(finder, project)
        print(ONLY_THERE + normal(project), flush=True)
        return usable(finder, project, files)

    def find_pinned(finder: Any, project: str) -> Any:
        """The hash says which file is right, so any index may have it. Among equals pip takes the last."""
        try:
            files = index_of(finder).files(normal(project))
        except Unreadable as error:
            print(f"ERROR: Could not read 'pip_index': {error}", file=sys.stderr)
            files = []
        return find_as_usual(finder, project) + usable(finder, project, files)

    finder_class.find_all_candidates = functools.lru_cache(maxsize=None)(find_pinned if pinned else find_to_choose)


def choose_for_target(cross: dict[str, Any]) -> None:
    """pip's --platform chooses among files, but leaves markers to the Python that pip runs in."""
    setattr(platform, "machine", lambda: cross["machine"])
    if cross["python"]:
        setattr(platform, "python_version", lambda: cross["python"])
    finder_class = importlib.import_module("pip._internal.index.package_finder").PackageFinder
    builder = importlib.import_module("pip._internal.models.target_python").TargetPython(cross["builders_tags"])

    def by_project(make_evaluator: Any) -> Any:
        def make(finder: Any, project_name: str, *arguments: Any, **options: Any) -> Any:
            target = finder._target_python
            if normal(project_name) in cross["programs"]:
                finder._target_python = builder
            try:
                return make_evaluator(finder, project_name, *arguments, **options)
            finally:
                finder._target_python = target
        return make

    finder_class.make_link_evaluator = by_project(finder_class.make_link_evaluator)
    finder_class.make_candidate_evaluator = by_project(finder_class.make_candidate_evaluator)


def use_files(orders: dict[str, Any]) -> pip_store.Files:
    named = pip_choice.Named(orders.get("named", []))

    def check(link: Any, sha256: str) -> None:
        if not named.allows(link, sha256):
            refuse(f"{link.filename} has the sha256 {sha256}", UNLISTED)

    def stop_at(sdist: dict[str, str]) -> NoReturn:
        files.write(orders["found"], unbuilt=sdist)
        refuse(f"{sdist['file']} is yet to be built", UNBUILT)

    files = pip_store.Files(orders, check)
    pip_store.use_store(files)
    pip_choice.steer_choice(named, orders["pinned"])
    if "sdists" in orders:
        pip_choice.use_sdists(files, orders["sdists"], stop_at)
    return files


def main() -> None:
    path, *arguments = sys.argv[1:]
    with open(path, encoding="utf-8") as file:
        orders = json.load(file)
    # This script's folder is also where pip puts what it downloads.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))]
    show_installed(orders["installed"])
    # Else pip's setting `python` would hand the work to another interpreter.
    os.environ["_PIP_RUNNING_IN_SUBPROCESS"] = "1"
    refuse_programs()
    trust_named_certificates()
    pip = importlib.import_module("pip._internal.cli.main")
    if "cross" in orders:
        choose_for_target(orders["cross"])
    files = use_files(orders)
    refuse_all_but_wheels("sdists" in orders)
    if orders.get("index"):
        use_index(orders["index"], orders["wheels"], orders["pinned"])
    status = pip.main(arguments)
    files.write(orders["found"])
    sys.exit(status)


if __name__ == "__main__":
    main()
