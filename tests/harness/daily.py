"""Small projects for `cudabox build`, and what a build has done."""
import re

from .project import output_of

MAIN = '#include <stdio.h>\nint part(void);\nint main(void) { printf("%d", part()); }\n'
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(app C)
file(GLOB parts src/*.c)
add_library(parts SHARED ${parts})
add_executable(app main.c)
target_link_libraries(app parts)
install(TARGETS app parts)
"""
MAKEFILE = """app: main.o libparts.a
\tgcc -o $@ $^
libparts.a: $(patsubst %.c,%.o,$(wildcard src/*.c))
\tar rcs $@ $^
%.o: %.c
\tgcc -MMD $(CFLAGS) -c $< -o $@
-include $(wildcard *.d src/*.d)
"""


def part(value):
    return f"int part(void) {{ return {value}; }}\n"


def with_cmake(tree="/build/cmake", files=None):
    """Arguments for the fixture `project`."""
    return {"host": {"tools": "cmake, ninja"},
            "files": {"CMakeLists.txt": CMAKE, "main.c": MAIN, "src/part.c": part(1), **(files or {})},
            "build": {"configure": f"cmake -B {tree} -G Ninja -DCMAKE_INSTALL_PREFIX=/out",
                      "build": f"cmake --build {tree}", "install": f"cmake --install {tree}"}}


def with_make(files=None, **steps):
    return {"files": {"Makefile": MAKEFILE, "main.c": MAIN, "src/part.c": part(1), **(files or {})},
            "build": {"build": "make", "install": "mkdir /out/bin\ncp app /out/bin", **steps}}


def dev(app, glob="*"):
    [folder] = [path for path in app.dir.glob(f"cudabox-out/dev/{glob}") if path.is_dir()]
    return folder


class Build:
    """Runs one, and tells of it."""

    def __init__(self, app, *arguments, **options):
        result = app.json("build", *arguments, **options)
        [cell] = result["cells"]
        self.steps, self.afresh, self.error = cell["steps"], cell["afresh"], cell["error"]
        self.outputs, self.out = cell["outputs"], app.dir / cell["folder"] / "out"
        self.log = (self.out.parent / "build.log").read_text(errors="replace")
        self.compiled = sorted(re.findall(r"(?:Building C object \S*?|-c \S*?)(\w+)\.c\b", self.log))

    @property
    def says(self):
        return output_of(self.out / "bin/app")
