"""Small C libraries with recipes, for other recipes to use."""
import os

from .project import recipe_text, write_files

PKG_CONFIG = """prefix=${pcfiledir}/../..
Name: %s
Description: A test's library
Version: 1
Libs: -L${prefix}/lib -l%s
"""


def uses(**recipes):
    return "".join(f"[use {name}]\nrecipe = {path}\n" for name, path in recipes.items())


def write_library(folder, value=1, needs=(), link="", extra="", **sections):
    """NAME() gives its value plus those of the libraries beside it that it needs. No store has it yet."""
    name = folder.name
    libraries = " ".join(f"-l{other}" for other in needs)
    build = {"build": f"gcc -shared -fPIC -o lib{name}.so {name}.c {libraries} {link}",
             "install": f"install -D -t /out/lib lib{name}.so\n"
                        f"install -Dm644 -t /out/include {name}.h\n"
                        f"install -Dm644 -t /out/lib/pkgconfig {name}.pc",
             **sections.pop("build", {})}
    write_files(folder, {
        "recipe.ini": recipe_text({"build": build, **sections}) + extra
        + uses(**{other: f"../{other}" for other in needs}),
        "unique": os.urandom(8).hex(),
        f"{name}.h": f"int {name}(void);\n",
        f"{name}.pc": PKG_CONFIG % (name, name),
        f"{name}.c": "".join(f"#include <{other}.h>\n" for other in needs)
        + f"int {name}(void) {{ return {' + '.join([str(value), *(f'{other}()' for other in needs)])}; }}\n"})
    return folder


def program_using(*names):
    """Arguments for Project.create: /out/said gets the sum of the libraries' values."""
    source = "".join(f"#include <{name}.h>\n" for name in names) + f"""#include <stdio.h>
int main(void) {{ printf("%d", {' + '.join(f'{name}()' for name in names)}); }}
"""
    return {"files": {"main.c": source}, "extra": uses(**{name: f"../{name}" for name in names}),
            "build": f"gcc -o /out/main main.c $(pkg-config --libs {' '.join(names)}); /out/main >/out/said"}


def built(said):
    """The names of the uses that a run has built."""
    return [line.split()[2] for line in said.splitlines() if line.startswith("  use        building ")]
