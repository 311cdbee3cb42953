"""Lets a renamed wheel find itself: importlib.metadata.version("old") would fail once it is installed."""
from __future__ import annotations

import ast
import codecs
import warnings
from collections.abc import Iterator
from pathlib import Path

from binaries import files_of, installed_as
from metadata import normal

LOOKUPS = {"pkg_resources.get_distribution",
           *(f"{module}.{function}" for module in ("importlib.metadata", "importlib_metadata")
             for function in ("version", "metadata", "distribution", "requires", "files", "Distribution.from_name"))}


def imported_names(code: ast.AST) -> dict[str, str]:
    """A name in the module -> what it was imported as."""
    names = {}
    for node in ast.walk(code):
        if isinstance(node, ast.Import):
            names.update({alias.asname: alias.name for alias in node.names if alias.asname})
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.update({alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names})
    return names


def names_looked_up(code: ast.AST) -> Iterator[ast.expr]:
    imported = imported_names(code)
    for node in ast.walk(code):
        if isinstance(node, ast.Call):
            first, dot, rest = ast.unparse(node.func).partition(".")
            if imported.get(first, first) + dot + rest in LOOKUPS:
                yield from [*node.args, *(keyword.value for keyword in node.keywords)][:1]


def value_of(argument: ast.expr, module: Path) -> str:
    """Empty unless it is plain without running the module."""
    if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
        return argument.value
    package = ".".join(module.parent.parts)
    name = package if module.stem == "__init__" else ".".join(module.with_suffix("").parts)
    return {"__package__": package, "__name__": name}.get(ast.unparse(argument), "")


def redirect(text: bytes, module: Path, old: str, new: str) -> bytes:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = ast.parse(text.decode("utf-8-sig"))
    except (SyntaxError, ValueError):
        return text
    mark = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    lines = text[len(mark):].splitlines(keepends=True)
    # From the end, so that the columns of the others stay true.
    for argument in sorted(names_looked_up(code), key=lambda node: node.col_offset, reverse=True):
        if normal(value_of(argument, module)) != normal(old) or argument.lineno != argument.end_lineno:
            continue
        line = lines[argument.lineno - 1]
        before, written = line[:argument.col_offset], line[argument.col_offset:argument.end_col_offset]
        # Within an f-string, only the other kind of quote will do before Python 3.12.
        is_single = written.endswith(b"'") or (not written.endswith(b'"') and before.count(b'"') % 2 == 1)
        literal = f"'{new}'" if is_single else f'"{new}"'
        lines[argument.lineno - 1] = before + literal.encode() + line[argument.end_col_offset:]
    return mark + b"".join(lines)


def redirect_lookups(tree: Path, old: str, new: str) -> None:
    for path in files_of(tree):
        text = path.read_bytes() if path.suffix == ".py" else b""
        if b"metadata" not in text and b"pkg_resources" not in text:
            continue
        changed = redirect(text, installed_as(path, tree), old, new)
        if changed != text:
            print(f"{path.relative_to(tree)} now looks up {new} in place of {old}")
            path.write_bytes(changed)
