"""C++ that is built in the box runs on the old systems that the recipe names."""
import re

import pytest

from harness.project import output_of

SAYS = ("before main\none cout: 1\n3.14 ff\ncaught own\ncaught out_of_range\n"
        "caught invalid_argument\ncd.cu\nfrom a thread: empty\n7 0\nafter main\n")
# manylinux's limits, and the libstdc++ that meets them.
LIMITS = {"2.17": ("3.4.19", "1.3.7", "6.0.19"), "2.28": ("3.4.24", "1.3.11", "6.0.24"),
          "2.34": ("3.4.29", "1.3.13", "6.0.29")}
ON_BASELINE = "export LD_LIBRARY_PATH=/opt/cudabox/baseline/lib; realpath " \
              "$(ldd /out/program | grep -o '/.*libstdc++[^ ]*'); /out/program"


def newest(prefix, *files):
    found = re.findall(rf"Name: {prefix}_([\d.]+)", output_of("readelf", "-V", *files))
    return max((numbers(version) for version in found), default=())


def numbers(version):
    return tuple(map(int, version.split(".")))


@pytest.mark.parametrize("glibc", LIMITS)
def test_a_program_and_its_library_need_only_the_baseline(project, glibc):
    app = project(copy="runtime", host={"glibc": glibc}, build="make", test=ON_BASELINE)
    app.run()
    glibcxx, cxxabi, library = LIMITS[glibc]
    assert f"libstdc++.so.{library}\n{SAYS}" in app.log
    files = list(app.out.iterdir())
    assert newest("GLIBC", *files) <= numbers(glibc)
    assert () < newest("GLIBCXX", *files) <= numbers(glibcxx)
    assert newest("CXXABI", *files) <= numbers(cxxabi)
    assert re.findall(r"R\w*PATH.*\[(.*)\]", output_of("readelf", "-d", *files)) == ["$ORIGIN"]
    assert output_of(app.out / "program") == SAYS


STRING = """#include <filesystem>
#include <iostream>
int main() { std::cout << std::filesystem::path("a/b").filename().string() << '\\n'; }"""


def test_static_needs_no_libstdcxx_and_exports_none_of_it(project):
    app = project(host={"cxx_runtime": "static"}, files={"a.cpp": STRING},
                  build="g++ -o /out/a a.cpp; g++ -O1 -shared -fPIC -o /out/a.so a.cpp")
    app.run()
    assert "libstdc++" not in output_of("readelf", "-d", *app.out.iterdir())
    assert "_ZSt4cout" not in output_of("nm", "-D", app.out / "a.so")
    assert output_of(app.out / "a") == "b\n"


def test_full_links_the_compilers_own(project):
    app = project(host={"cxx_runtime": "full"}, files={"a.cpp": STRING},
                  build="g++ -o /out/a a.cpp", test="/out/a")
    app.run()
    assert newest("GLIBCXX", app.out / "a") > numbers("3.4.24")


def test_sanitizers_and_openmp_work(project):
    app = project(files={"a.c": "#include <stdlib.h>\nint main() { return *(int *)malloc(1); }",
                         "b.c": "#include <omp.h>\nint main() { return !omp_get_max_threads(); }"})
    assert "heap-buffer-overflow" in app.shell(
        "gcc -fopenmp -o /tmp/b b.c; /tmp/b; gcc -fsanitize=address -o /tmp/a a.c; ! /tmp/a 2>&1")
