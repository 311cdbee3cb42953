"""A library that a site has installed in a folder, and a program that uses it."""
import pathlib
import subprocess
import tempfile

from .project import write_files

WRAPPER = '#!/bin/sh\nexec gcc "$@" -lsite -Wl,-rpath,"%s/lib"\n'
MAIN = '#include <site.h>\n#include <stdio.h>\nint main(void) { printf("%d", site()); }\n'


def link(library, source, *options):
    library.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-shared", "-fPIC", "-nostdlib", "-o", library, f"-Wl,-soname,{library.name}", "-xc", "-",
                    "-xnone", *options], input=source, text=True, check=True)
    return library


def install(folder, value=1, needs=None):
    """A site's library with a compiler wrapper. `needs` is (library, symbol version, symbol) of another."""
    write_files(folder, {"include/site.h": "int site(void);\n", "bin/sitecc": WRAPPER % folder})
    (folder / "bin/sitecc").chmod(0o755)
    source = f"int site(void) {{ return {value}; }}\n"
    with tempfile.TemporaryDirectory() as name:
        others = []
        if needs:
            other, (library, version, symbol) = pathlib.Path(name), needs
            (other / "map").write_text(f"{version} {{ global: *; }};")
            others = [link(other / library, f"void {symbol}(void) {{}}", f"-Wl,--version-script={other}/map")]
            source += f"void {symbol}(void); void call(void) {{ {symbol}(); }}"
        link(folder / "lib/libsite.so", source, *others)
    return folder


def user_of(project, path, build="sitecc -o /out/main main.c; /out/main >/out/said", **sections):
    return project(files={"main.c": MAIN}, build=build, extra=f"[use site]\npath = {path}\n", **sections)
