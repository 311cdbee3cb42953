"""Has pip read the files that the store holds where they lie, and keep those that it has to fetch.

A part of run_pip.py, which says what the orders are. A file of the store stands in for an index's
only if the two are known to be the same, so what pip chooses does not depend on the store.
"""
from __future__ import annotations

import email.utils
import hashlib
import importlib
import json
import os
import re
import shutil
import time
import zipfile
from typing import Any, Callable, Iterator

OWN_SUFFIX = ".cudabox"
BLOCK = 1 << 20
# The coarsest file systems count time in steps of two seconds.
TICK_SECONDS = 2
PARTIAL_CONTENT = 206
UNCOMPRESSED = {"Accept-Encoding": "identity"}


def hash_file(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(BLOCK), b""):
            digest.update(block)
    return digest.hexdigest()


def stated_hash(link: Any) -> str:
    return str(link.hash).lower() if link.hash_name == "sha256" else ""


class Store:
    def __init__(self, orders: dict[str, Any]) -> None:
        self.kept: str = orders["kept"]
        self.folders: list[str] = [*orders["archives"], self.kept]
        self.notes: str = orders["notes"]

    def note_path(self, about: object) -> str:
        """The name is a digest, since what a note is about may be a URL with a password."""
        return os.path.join(self.notes, f"wheel-{hashlib.sha256(repr(about).encode()).hexdigest()}{OWN_SUFFIX}")

    def recall(self, about: object) -> str:
        try:
            with open(self.note_path(about), encoding="ascii") as file:
                sha256 = file.read()
        except (OSError, ValueError):
            return ""
        return sha256 if re.fullmatch("[0-9a-f]{64}", sha256) else ""

    def remember(self, about: object, sha256: str) -> None:
        """A note that is lost or cut short costs only time."""
        try:
            with open(self.note_path(about), "w", encoding="ascii") as file:
                file.write(sha256)
        except OSError:
            pass

    @staticmethod
    def stamp(path: str, sha256: str) -> object:
        """Without the ctime, which changes when the file is published."""
        status = os.stat(path)
        return sha256, status.st_ino, status.st_size, status.st_mtime_ns

    def is_sound(self, path: str, sha256: str) -> bool:
        try:
            stamp = self.stamp(path, sha256)
            if self.recall(stamp):
                return True
            if hash_file(path) != sha256:
                return False
        except OSError:
            return False
        self.remember(stamp, sha256)
        return True

    def find(self, sha256: str) -> str:
        """The path of a sound file with that hash, or ""."""
        for folder in self.folders:
            for name in (sha256 + OWN_SUFFIX, sha256):
                path = os.path.join(folder, name)
                if sha256 and os.path.isfile(path) and self.is_sound(path, sha256):
                    return path
        return ""

    def of_size(self, size: int) -> Iterator[tuple[str, str]]:
        """The hashes and paths of the files of that size."""
        for folder in filter(os.path.isdir, self.folders):
            for entry in os.scandir(folder):
                try:
                    if entry.stat().st_size == size:
                        yield entry.name.partition(".")[0], entry.path
                except OSError:
                    continue

    def hash_local(self, path: str) -> str:
        status = os.stat(path)
        stamp = os.path.realpath(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        sha256 = self.recall(stamp)
        if not sha256:
            is_settled = status.st_ctime + TICK_SECONDS < time.time()
            sha256 = hash_file(path)
            if is_settled:
                self.remember(stamp, sha256)
        return sha256


class Unhashed:
    """A file on a server whose index states no sha256 for it."""

    def __init__(self, url: str, session: Any) -> None:
        self.url, self.session = url, session
        answer = session.head(url, headers=UNCOMPRESSED, allow_redirects=True)
        self.headers = answer.headers if answer.ok else {}
        length = self.headers.get("Content-Length", "")
        self.size = int(length) if length.isdigit() else 0

    def version(self) -> object:
        """What the server says to tell this file from others that the URL has had; None if that is too little."""
        tag, modified = self.headers.get("ETag", ""), self.headers.get("Last-Modified", "")
        # Both are often made of the time in seconds, so a file of this very second may yet change unseen.
        then, now = email.utils.parsedate(modified), email.utils.parsedate(self.headers.get("Date", ""))
        if then and now and then >= now:
            return None
        return (self.url, self.size, tag, modified) if tag or modified else None

    def ends_like(self, path: str) -> bool:
        """A zip file ends in the list of its members, with the size and checksum of each."""
        try:
            with zipfile.ZipFile(path) as archive:
                start = archive.start_dir
            with open(path, "rb") as file:
                file.seek(start)
                end = file.read()
        except (OSError, zipfile.BadZipFile):
            return False
        with self.session.get(self.url, headers={**UNCOMPRESSED, "Range": f"bytes={start}-"}, stream=True) as answer:
            return bool(answer.status_code == PARTIAL_CONTENT and answer.content == end)

    def recognise(self, store: Store) -> str:
        """Its hash, if that can be told without downloading it; else ""."""
        noted = store.recall(self.version())
        # A server that says much of a file, and nothing of ranges, would answer with the whole file.
        if noted or self.version() and self.headers.get("Accept-Ranges") != "bytes":
            return noted
        return next((sha256 for sha256, path in store.of_size(self.size) if self.ends_like(path)), "")


def link_or_copy(path: str, to: str) -> None:
    try:
        os.link(os.path.realpath(path), to)
    except OSError:
        shutil.copyfile(path, to)


class Files:
    """The files that pip has looked at."""

    def __init__(self, orders: dict[str, Any], check: Callable[[Any, str], None]) -> None:
        """`check` is given each link and its hash, once that is known."""
        self.store = Store(orders)
        self.check = check
        self.paths: dict[str, str] = {}  # By hash, for those in the store or among the kept ones.
        self.unhashed: dict[str, Unhashed] = {}

    def hash_of(self, link: Any, session: Any) -> str:
        """It is empty if only getting the file will tell."""
        try:
            if link.is_file:
                return self.store.hash_local(link.file_path)
            if stated_hash(link):
                return stated_hash(link)
            remote = self.unhashed[link.url] = Unhashed(link.url_without_fragment, session)
            return remote.recognise(self.store)
        except Exception:  # pip will meet the same fault, and knows how to report it.
            return ""

    def note(self, requirement: Any, sha256: str, path: str) -> None:
        """Puts the hash into pip's report."""
        link = requirement.link
        self.check(link, sha256)
        if path:
            self.paths[sha256] = path
        if link.url in self.unhashed and self.unhashed[link.url].version():
            self.store.remember(self.unhashed[link.url].version(), sha256)
        describe = importlib.import_module("pip._internal.utils.direct_url_helpers").direct_url_from_link
        requirement.download_info = describe(type(link)(f"{link.url_without_fragment}#sha256={sha256}"))

    def take_stored(self, preparer: Any, requirement: Any) -> str:
        """Gives the requirement the store's file, and returns its hash; "" if the store lacks it."""
        link = requirement.link
        sha256 = self.hash_of(link, preparer._session)
        path = self.store.find(sha256)
        # It is for pip to refuse a local file that is not what its index says.
        if not path or stated_hash(link) not in ("", sha256):
            return ""
        self.note(requirement, sha256, path)
        requirement.local_file_path = path
        if preparer.download_dir:
            link_or_copy(path, os.path.join(preparer.download_dir, link.filename))
        return sha256

    def keep(self, preparer: Any, requirement: Any) -> str:
        """For a file that pip has got itself, and would remove when it ends. Returns its hash."""
        link, path = requirement.link, requirement.local_file_path
        if link.is_file:
            sha256 = self.store.hash_local(path)
        elif stated_hash(link) and not preparer.require_hashes:
            sha256 = stated_hash(link)  # pip has checked it.
        else:
            sha256 = hash_file(path)
        kept = os.path.join(self.store.kept, sha256)
        if preparer.download_dir:
            kept = os.path.join(preparer.download_dir, link.filename)
        elif link.is_file and link.is_wheel:
            # It is copied only once it has been chosen.
            self.note(requirement, sha256, "")
            return sha256
        if not os.path.exists(kept):
            if link.is_file:
                shutil.copyfile(path, kept)
            else:
                link_or_copy(path, kept)
            self.store.remember(self.store.stamp(kept, sha256), sha256)
        self.note(requirement, sha256, kept)
        return sha256

    def write(self, path: str, **more: Any) -> None:
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"paths": self.paths, **more}, file)


def use_store(files: Files) -> None:
    preparer_class = importlib.import_module("pip._internal.operations.prepare").RequirementPreparer
    prepare_as_usual = preparer_class.prepare_linked_requirement
    get_as_usual = preparer_class._prepare_linked_requirement

    def prepare(self: Any, requirement: Any, *arguments: Any, **options: Any) -> Any:
        if files.take_stored(self, requirement):
            return requirement.get_dist()
        return prepare_as_usual(self, requirement, *arguments, **options)

    def get(self: Any, requirement: Any, *arguments: Any, **options: Any) -> Any:
        distribution = get_as_usual(self, requirement, *arguments, **options)
        files.keep(self, requirement)
        return distribution

    preparer_class.prepare_linked_requirement = prepare
    preparer_class._prepare_linked_requirement = get
