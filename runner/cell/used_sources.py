"""Runs in gdb, within used_sources.gdb, which says what it does."""
import gdb  # type: ignore


def _cudabox_find_used_sources(encoded: str) -> None:
    import base64
    import collections
    import os
    import re
    import tempfile
    from typing import Dict, Iterator, List, Optional, Set, Tuple

    SOURCE = "/build/src/"
    Use = collections.namedtuple("Use", "name outputs source is_static")
    cell, live, *fields = os.fsdecode(base64.b64decode(encoded)).split("\0")[:-1]
    uses = [Use(*fields[at:at + 4]) for at in range(0, len(fields), 4)]
    scratch: List["tempfile.TemporaryDirectory[str]"] = []  # One, once it is needed.
    pinned: List[Tuple[gdb.Symtab, str]] = []
    replaced: Dict[str, Optional[str]] = {}  # Our rules, each with what it has replaced.
    said: Set[str] = set()

    def run(command: str, *words: str) -> str:
        quoted = ['"%s"' % re.sub(r'(["\\])', r"\\\1", word) for word in words]
        return str(gdb.execute(" ".join([command] + quoted), to_string=True))

    def note(text: str) -> None:
        if text not in said:
            said.add(text)
            gdb.write("cudabox: note: %s\n" % text, gdb.STDERR)

    def is_below(path: str, folder: str) -> bool:
        return bool(folder) and (path + "/").startswith(folder.rstrip("/") + "/")

    def use_of(binary: str) -> Optional[Use]:
        return next((use for use in uses if is_below(os.path.realpath(binary), use.outputs)), None)

    def is_of_cell(binary: str) -> bool:
        return is_below(os.path.realpath(binary), cell) or bool(use_of(binary))

    def in_scratch(name: str) -> str:
        if not scratch:
            scratch.append(tempfile.TemporaryDirectory(prefix="cudabox-gdb-"))
        return os.path.realpath(scratch[0].name) + "/" + name

    def put_link(link: str, target: str) -> None:
        os.makedirs(os.path.dirname(link), exist_ok=True)
        if os.path.lexists(link):
            os.unlink(link)
        os.symlink(target, link)

    def forget_paths() -> None:
        os.makedirs(in_scratch("links"), exist_ok=True)
        run("directory", in_scratch("links"))

    def list_rules() -> List[Tuple[str, str]]:
        return re.findall(r"(?m)^  `(.*)' -> `(.*)'\.$", run("show substitute-path"))

    def substituted(path: str, rules: List[Tuple[str, str]]) -> str:
        return next((new + path[len(old):] for old, new in rules if is_below(path, old)), path)

    def put_rules_first(links: Dict[str, str]) -> None:
        rules = list_rules()
        for spelling, link in links.items():
            replaced[spelling] = dict(rules).get(spelling)
            run("set substitute-path", spelling, link)
        # A rule that is set again goes to the end.
        for old, new in rules:
            if links and old not in links:
                run("set substitute-path", old, new)

    def take_rules_back() -> None:
        rules = [rule for rule in list_rules() if rule[0] not in replaced]
        for spelling, before in replaced.items():
            if before:
                run("set substitute-path", spelling, before)
            elif spelling in dict(list_rules()):
                run("unset substitute-path", spelling)
        for old, new in rules if any(replaced.values()) else []:
            run("set substitute-path", old, new)
        replaced.clear()

    def name_in_source(path: str) -> Optional[str]:
        """The path from the top of a source, whether or not a rule has been applied to it."""
        path = os.path.normpath(path)
        is_live = is_below(path, live) and not is_below(path, cell)
        if is_live:
            return os.path.relpath(path, live)
        return path.partition(SOURCE)[2] or None

    def file_in(source: str, path: str) -> Optional[str]:
        name = name_in_source(path)
        file = os.path.join(source, name) if source and name else None
        return os.path.realpath(file) if file and os.path.isfile(file) else None

    def is_of_build(path: str) -> bool:
        return bool(name_in_source(path)) or is_below(path, "/build") or is_below(path, cell)

    def list_sources() -> Iterator[Tuple[str, str]]:
        binaries = {objfile.filename + ":": objfile.filename for objfile in gdb.objfiles()}
        binary = None
        for line in run("info sources").splitlines():
            if line in binaries:
                binary = binaries[line] if is_of_cell(binaries[line]) else None
            elif binary:
                yield from ((binary, path) for path in line.split(", ") if is_of_build(path))

    def may_be_mistaken(path: str, rules: List[Tuple[str, str]]) -> bool:
        """Whether gdb's own search may find some file. It also tries the ends of the path."""
        parts = path.split("/")
        ends = ["/".join(parts[at:]) for at in range(1, len(parts))]
        folders = [os.getcwd(), live or "/", cell + "/tree" + SOURCE]
        return os.path.isfile(substituted(path, rules)) or any(
            os.path.isfile(os.path.join(folder, end)) for folder in folders for end in ends)

    def link_static(path: str, owner: Optional[Use], rules: List[Tuple[str, str]]) -> bool:
        """Nothing says which static library a file is from. Returns whether one is all it can be from."""
        static = [use for use in uses if use.is_static and use != owner and file_in(use.source, path)]
        if not static:
            return False
        has_own = file_in(owner.source, path) if owner else may_be_mistaken(path, rules)
        only = file_in(static[0].source, path) if len(static) == 1 else None
        if only and not has_own and not may_be_mistaken(path, rules):
            put_link(in_scratch("links" + substituted(path, rules)), only)
            return True
        for use in static:
            note("in code linked statically from [use %s], gdb may show another %s in place of %s"
                 % (use.name, name_in_source(path), file_in(use.source, path)))
        return False

    def link_sources() -> Set[str]:
        """Returns the names of the files that a link does not settle."""
        rules, sources = list_rules(), list(list_sources())
        owners = {binary: use_of(binary) for binary in {binary for binary, _ in sources}}
        owners_of_name = collections.defaultdict(set)
        for binary, path in sources:
            owners_of_name[os.path.basename(path)].add(owners[binary])
        namesakes = set()
        for binary, path in sources:
            use, name = owners[binary], os.path.basename(path)
            if link_static(path, use, rules) or not use:
                continue
            file = file_in(use.source, path)
            if len(owners_of_name[name]) > 1 or may_be_mistaken(path, rules):
                namesakes.add(name)
            elif file:
                put_link(in_scratch("links" + substituted(path, rules)), file)
        return namesakes

    def list_tables(names: Set[str]) -> Iterator[gdb.Symtab]:
        """gdb's Python has no list of symbol tables, so each is found by an address of its code."""
        for name in sorted(names):
            pattern = r"\(^\|/\)%s$" % re.sub(r"[^A-Za-z0-9_]", ".", name)
            run("maintenance expand-symtabs", pattern)
            for table in run("maintenance info line-table " + pattern).split("\nsymtab: ")[1:]:
                for address in re.findall(r"(?m)^\d+ +\d+ +(0x[0-9a-f]+)", table):
                    symtab = gdb.find_pc_line(int(address, 16)).symtab
                    if symtab and os.path.basename(symtab.filename) == name:
                        yield symtab
                        break

    def file_for(symtab: gdb.Symtab, path: str) -> str:
        use = use_of(symtab.objfile.filename)
        if not use or not is_of_build(path):
            return str(symtab.fullname())
        file = file_in(use.source, path)
        if file:
            return file
        name = os.path.basename(path)
        note("the %s of [use %s] is not on this host, so gdb shows an empty file" % (name, use.name))
        os.makedirs(in_scratch("absent"), exist_ok=True)
        open(in_scratch("absent/" + name), "w").close()
        return in_scratch("absent/" + name)

    def pin(tables: List[Tuple[gdb.Symtab, str]]) -> None:
        # The project's come last, so that a table with no code, which is not pinned, gets theirs.
        files = [(symtab, file_for(symtab, path)) for symtab, path in tables]
        files.sort(key=lambda pair: not use_of(pair[0].objfile.filename))
        spellings = sorted({symtab.filename for symtab, _ in files if use_of(symtab.objfile.filename)})
        links = {spelling: in_scratch("pins/%d/%s" % (number, os.path.basename(spelling)))
                 for number, spelling in enumerate(spellings)}
        put_rules_first(links)
        for symtab, file in files:
            if symtab.filename not in links:
                continue
            put_link(links[symtab.filename], file)
            if symtab.fullname() == file:
                pinned.append((symtab, file))
            elif os.path.isfile(file):
                note("gdb may show another file in place of %s" % file)

    def settle() -> None:
        pinned.clear()
        # With this off, gdb names files as the debug information does, with only its rules applied.
        was_open = gdb.parameter("source open")
        take_rules_back()
        run("set source open off")
        try:
            forget_paths()
            tables = [(symtab, symtab.fullname()) for symtab in list_tables(link_sources())]
        finally:
            run("set source open " + ("on" if was_open else "off"))
            forget_paths()
        if was_open:
            pin(tables)

    def try_to_settle() -> None:
        try:
            settle()
        except Exception as problem:
            note("gdb may show your files for those of a used recipe; telling them apart needs gdb 12: %s"
                 % problem)

    def on_load(event: gdb.NewObjFileEvent) -> None:
        has_used_code = any(use.is_static for use in uses) or any(
            use_of(objfile.filename) for objfile in gdb.objfiles())
        if has_used_code and is_of_cell(event.new_objfile.filename):
            try_to_settle()

    def check_pins(*_: object) -> None:
        if any(symtab.is_valid() and symtab.fullname() != file for symtab, file in pinned):
            try_to_settle()

    gdb.events.new_objfile.connect(on_load)
    gdb.events.before_prompt.connect(check_pins)
    gdb.events.cont.connect(check_pins)


try:
    _cudabox_find_used_sources("@FOLDERS@")
except Exception as problem:
    gdb.write("cudabox: note: gdb may show your files for those of a used recipe: %s\n" % problem, gdb.STDERR)
