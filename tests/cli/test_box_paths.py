"""Text files and links among the outputs work wherever the folder is moved, or the run names them."""
import os
import re
import shutil

import pytest

from harness.project import output_of, write_files

BOX_PATH = re.compile(r"(?<![\w.}])/(out|build|opt/cudabox|usr/local/cuda|usr/lib64|var/tmp|tmp)\b")
LIBRARY = {
    "a.h": "#include <zlib.h>\nint a(void);\n",
    "a.c": '#include <math.h>\n#include "a.h"\n'
           "int a(void) { volatile double x = 1764; return compressBound(1) ? sqrt(x) : 0; }\n",
}
USER = {"main.c": '#include <stdio.h>\n#include <a.h>\nint main(void) { printf("%d\\n", a()); }\n'}
EXPORTING = """cmake_minimum_required(VERSION 3.20)
project(a C)
find_path(GLIBC dlfcn.h)
find_path(Z zlib.h)
find_library(LIBZ z)
find_library(LIBM m)
find_library(LIBRT rt)
add_library(a STATIC a.c)
target_include_directories(a PUBLIC ${GLIBC} ${Z} $<INSTALL_INTERFACE:${CMAKE_INSTALL_PREFIX}/include>)
target_link_libraries(a PRIVATE ${LIBZ} ${LIBM} ${LIBRT} PUBLIC /usr/lib64/libz.so.1)
install(TARGETS a EXPORT a DESTINATION ${CMAKE_INSTALL_PREFIX}/lib)
install(EXPORT a FILE aTargets.cmake DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/cmake/a)
install(FILES a.h DESTINATION include)
configure_file(config.in aConfig.cmake @ONLY)
configure_file(pc.in a.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/aConfig.cmake DESTINATION lib/cmake/a)
install(FILES ${PROJECT_BINARY_DIR}/a.pc DESTINATION lib/pkgconfig)
"""
CONFIG = """include(@CMAKE_INSTALL_PREFIX@/lib/cmake/a/aTargets.cmake)
function(a_header result)
  set(${result} "@CMAKE_INSTALL_PREFIX@/include/a.h" PARENT_SCOPE)
endfunction()
set(a_ELSEWHERE "${CMAKE_CURRENT_LIST_DIR}/out")
"""
PC = """prefix=@CMAKE_INSTALL_PREFIX@
libdir=@CMAKE_INSTALL_PREFIX@/lib
zlib=@Z@

Name: a
Description: A library
Version: 1
Cflags: -I${prefix}/include -isystem ${zlib}
Libs: -L${libdir} -la @LIBZ@ -Wl,-rpath,${zlib}/../lib \\
  @LIBM@
"""
CONSUMING = """cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(a REQUIRED)
find_package(a REQUIRED)
a_header(header)
file(READ "${header}" text)
add_executable(main main.c)
target_link_libraries(main a)
"""
CONSUME = """cmake -S . -B b -DCMAKE_PREFIX_PATH="$0" >&2; cmake --build b -v >&2; b/main
export PKG_CONFIG_PATH="$0/lib/pkgconfig:$PKG_CONFIG_PATH"
eval "gcc main.c $(pkg-config --cflags --libs a) -o main"; ./main"""


def moved(app, tmp):
    return shutil.copytree(app.out, tmp / "moved here", symlinks=True)


def texts_with_box_paths(folder):
    return {path.name: found.group() for path in folder.rglob("*")
            if path.is_file() and path.suffix != ".a" and (found := BOX_PATH.search(path.read_text(errors="replace")))}


@pytest.mark.parametrize("mode", ["namespaces", "paths"])
def test_cmake_and_pkg_config_use_a_library_on_the_host_and_in_another_box(project, tmp, mode):
    host = {"tools": "cmake, ninja", "packages": "zlib"}
    files = LIBRARY | {"CMakeLists.txt": EXPORTING, "config.in": CONFIG, "pc.in": PC}
    if mode == "paths":
        files["CMakeLists.txt"] = EXPORTING.replace(" PUBLIC /usr/lib64/libz.so.1", "")
    app = project(host=host, files=files,
                  build="cmake -B /build/b -G Ninja -DCMAKE_INSTALL_PREFIX=/out; ninja -C /build/b install")
    assert "of the box" not in app.run("--isolation", mode)
    prefix = moved(app, tmp)
    shutil.rmtree(app.cell)
    assert texts_with_box_paths(prefix) == {}
    assert (prefix / "lib/pkgconfig/a.pc").read_text().startswith("prefix=${pcfiledir}/../..\nlibdir=${prefix}/lib\n")
    assert "NAMES zlib.h" in (prefix / "lib/cmake/a/aTargets.cmake").read_text(), "a.h includes that"
    write_files(tmp / "user", USER | {"CMakeLists.txt": CONSUMING})
    assert output_of("sh", "-ec", CONSUME, prefix, cwd=tmp / "user") == "42\n42\n"

    if mode == "namespaces":
        user = project("boxed", host=host, files=USER | {"CMakeLists.txt": CONSUMING, "consume": CONSUME},
                       build='bash -ec "$(cat consume)" $PWD/used >/out/said')
        shutil.copytree(prefix, user.dir / "used")
        user.run()
        assert (user.out / "said").read_text() == "42\n42\n" and "/opt/cudabox/packages/lib/libz.so" in user.log


def test_the_toolkit_is_the_consumers_own(project, tmp):
    sections = {"cuda": {"version": "12.6", "arch": "none"}, "host": {"tools": "cmake, ninja"}}
    app = project(**sections, files={
        "a.h": "#include <cuda_runtime_api.h>\nint a(void);\n",
        "a.c": '#include "a.h"\nint a(void) { return *cudaGetErrorName(0); }\n', "config.in": CONFIG,
        "pc.in": "prefix=/out\ncuda=/usr/local/cuda-12.6\nName: a\nDescription: @PROJECT_NAME@\nVersion: 1\n"
                 "Cflags: -I${prefix}/include -I${cuda}/include\nLibs: -L${prefix}/lib -la -L${cuda}/lib64 -lcudart\n",
        "CMakeLists.txt": re.sub(r"(?s)find_path\(GLIBC.*libz.so.1\)", """find_package(CUDAToolkit)
            add_library(a STATIC a.c)
            target_include_directories(a PUBLIC ${CUDAToolkit_INCLUDE_DIRS} $<INSTALL_INTERFACE:include>)
            target_link_libraries(a PUBLIC /usr/local/cuda/lib64/libcudart.so)""", EXPORTING)},
        build="cmake -B /build/b -G Ninja -DCMAKE_INSTALL_PREFIX=/out; ninja -C /build/b install")
    assert "of the box" not in app.run()
    prefix = moved(app, tmp)
    assert texts_with_box_paths(prefix) == {}
    user = project("boxed", **sections, files=USER | {"CMakeLists.txt": CONSUMING, "consume": CONSUME},
                   build='bash -ec "$(cat consume)" $PWD/used >/out/said')
    shutil.copytree(prefix, user.dir / "used")
    user.run()
    assert (user.out / "said").read_text() == "99\n99\n"

    # On the host, the toolkit is the one that the consumer names. It need not have .pc files.
    toolkit = os.path.join(app.env["CUDABOX_STORE"], "layers", f"cuda-{app.manifest['layers']['cuda']}")
    write_files(tmp / "user", USER | {"CMakeLists.txt": CONSUMING})
    output_of("cmake", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCUDAToolkit_ROOT={toolkit}", cwd=tmp / "user")
    log = output_of("cmake", "--build", "b", "-v", cwd=tmp / "user")
    assert re.search(rf"-isystem {toolkit}/\S*include", log) and re.search(rf" {toolkit}/\S*/libcudart.so", log)
    assert output_of(tmp / "user/b/main") == "99\n"
    flags = output_of("pkg-config", "--libs-only-l", "a",
                      env={**os.environ, "PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")})
    assert flags.split() == ["-la", "-lcudart"]


def test_a_folder_of_a_package_becomes_its_module_or_a_search(project, tmp):
    host = {"tools": "cmake, ninja", "packages": "eigen"}
    app = project(host=host, build="""mkdir -p /out/lib/{pkgconfig,cmake/e}
        printf 'Name: e\\nDescription: e\\nVersion: 1\\nCflags: -I/usr/include/eigen3\\n' >/out/lib/pkgconfig/e.pc
        echo 'set(E /opt/cudabox/packages/include/eigen3)' >/out/lib/cmake/e/e-config.cmake""")
    app.run()
    assert "Requires.private: eigen3" in (app.out / "lib/pkgconfig/e.pc").read_text()
    user = project("boxed", host=host, files={
        "CMakeLists.txt": 'cmake_minimum_required(VERSION 3.20)\nproject(u NONE)\nfind_package(e)\nmessage("E=${E}.")'},
        build="cmake -B b -De_DIR=used/lib/cmake/e\nPKG_CONFIG_PATH+=:used/lib/pkgconfig pkg-config --cflags e")
    shutil.copytree(app.out, user.dir / "used")
    user.run()
    assert "E=/opt/cudabox/packages/include/eigen3." in user.log
    assert "-I/opt/cudabox/packages/include/eigen3" in user.log


def test_libtool_links_to_a_moved_library(project):
    host = {"tools": "autoconf, automake, libtool"}
    app = project(host=host, files={"low.c": "int low(void) { return 42; }",
                                    "a.c": "int low(void); int a(void) { return low(); }"}, build="""mkdir /out/lib
        lt() { libtool --tag=CC --mode="$@"; }
        lt compile gcc -c low.c; lt link gcc -static low.lo -rpath /out/lib -o liblow.la
        lt compile gcc -c a.c; lt link gcc -static a.lo liblow.la -L/opt/cudabox/tools/lib -rpath /out/lib -o liba.la
        lt install cp liblow.la liba.la /out/lib""")
    assert "of the box" not in app.run()
    assert texts_with_box_paths(app.out) == {}
    user = project("boxed", host=host, files={"main.c": "int a(void); int main(void) { return a() - 42; }"},
                   build="libtool --tag=CC --mode=link gcc main.c used/lib/liba.la -o main; ./main")
    shutil.copytree(app.out, user.dir / "used")
    user.run()


@pytest.mark.parametrize("mode", ["namespaces", "paths"])
def test_scripts_and_links_work_where_they_are_moved(project, tmp, mode):
    app = project(host={"python": "3.12"}, files={"make.sh": """python=$(readlink -f $(which python))
        put() { printf '%s\\n' "${@:2}" >$1; chmod +x $1; }
        mkdir -p $1/{bin,share/a}; cd $1; echo data >share/a/data; cd bin
        put plain "#!$python" 'print("plain")'
        put option "#! $python -OO" 'print(__debug__)'
        put words "#!$python -X a b" 'import sys; print(sys._xoptions)'
        put launcher "#!$(readlink -f $(which bash))" "# Reads $1/share" "cat $1/share/a/data '$1/share/a/data'" \\
            "echo \\"\\$(cat \\"$1/share/a/data\\")\\" \\$HOME/out" "cat <<END" "\\$LINENO it's $1/share" END
        put a-config '#!/bin/sh' "prefix='$1'" "echo \\"-I\\$prefix/include -I${python%/bin/*}/include -la\\""
        ln -s $1/bin/launcher $1/run; ln -s $1/share/a link; ln -s $1 top"""},
        build="bash -e make.sh /out", test="/out/bin/option; /out/bin/words; /out/run; . /out/run")
    assert "of the box" not in app.run("--isolation", mode)
    prefix = moved(app, tmp)
    assert [(prefix / "bin" / name).read_text().split("\n")[0] for name in ("plain", "option", "launcher")] == [
        "#!/usr/bin/env python3", "#!/usr/bin/env -S python3 -OO", "#!/usr/bin/env bash"]
    assert [output_of(prefix / "bin" / name) for name in ("plain", "option", "words")] == [
        "plain\n", "False\n", "{' a b': True}\n"]
    said = output_of(prefix / "run", env={**os.environ, "HOME": "/h"})
    assert said == f"data\ndata\ndata /h/out\n5 it's {prefix}/share\n"
    assert output_of(prefix / "bin/a-config") == f"-I{prefix}/include  -la\n"
    assert [os.readlink(prefix / name) for name in ("run", "bin/link", "bin/top")] == [
        "bin/launcher", "../share/a", ".."]


def test_an_old_system_gets_a_shebang_that_its_env_can_run(project):
    app = project(host={"glibc": "2.17"}, build="echo '#!/opt/cudabox/base/bin/awk -f' >/out/a")
    app.run()
    assert (app.out / "a").read_text() == "#!/usr/bin/awk -f\n"


def test_what_cannot_be_made_right_is_named_in_a_few_lines(project):
    app = project(cuda={"version": "12.6", "arch": "none"},
                  files={"a.c": "#include <stdio.h>\nint main(void) { return !fopen(DATA, \"r\"); }"}, build="""
        mkdir /out/{bin,etc,lib}; gcc -DDATA='"/out/share/a/data"' a.c -o /out/bin/a
        gcc -DDATA='"/build/src/a.dat"' -c a.c; ar rc /out/lib/liba.a a.o
        for n in $(seq 20); do echo "nvcc = $CUDACXX" >/out/etc/$n.conf; done
        echo prefix=/out >a.pc; tar czf /out/a.tgz a.pc; cp a.pc /out/lib; (cd /out/lib; md5sum a.pc >sums)
        printf '#!/opt/cudabox/base/bin/bash\\nexit\\n\\0payload' >/out/bin/installer
        (head -c 65530 /dev/zero | tr '\\0' ' '; echo /opt/cudabox/base/share) >/out/wide
        for n in 1 2 3; do echo /home/builder/$n >/out/z$n; done""")
    said = app.run()
    note = said[said.index("these outputs name"):].split("\n")[1:8]
    assert [line.strip() for line in note] == [
        "a.tgz/a.pc, lib/a.pc: /out", "bin/a: /out/share/a/data", "bin/installer: /opt/cudabox/base/bin/bash",
        "etc/1.conf, etc/10.conf, etc/11.conf and 17 more: /usr/local/cuda/bin/nvcc", "lib/liba.a: /build/src/a.dat",
        "wide: /opt/cudabox/base/share", 'and 3 more; "box_paths" in manifest.json lists them all']
    assert len(app.manifest["box_paths"]) == 29
    assert (app.out / "bin/installer").read_bytes().endswith(b"\0payload")
    output_of("md5sum", "-c", "sums", cwd=app.out / "lib")


def test_paths_that_do_no_harm_are_neither_changed_nor_named(project):
    own = {"FindThing.cmake": "set(CUDA /usr/local/cuda/include)\n", "ci.sh": "#!/bin/sh\ncp x /out/bin\n",
           "site.pc": "Libs: -L/usr/local/cuda/lib64\n"}
    app = project(cuda={"version": "12.6", "arch": "80+ptx"}, files=own | {"a.cu": """#include <cassert>
        #include <cstdio>
        #include <string>
        __global__ void kernel(int *p) { assert(p); }
        int main(int n, char **words) {
            assert(n); kernel<<<1, 1>>>(0); puts(__FILE__); puts("Is CUDA in /usr/local/cuda/lib64?");
            puts((words[0] + std::string("/out")).c_str()); puts("/tmp"); puts("/tmp/a-XXXXXX"); puts("/build");
        }"""}, build="""mkdir -p /out/{bin,lib/cmake/a}; nvcc -g -lineinfo -dc $PWD/a.cu; nvcc -g a.o -o /out/bin/a
        ar rc /out/lib/liba.a a.o; nvcc -lineinfo -ptx $PWD/a.cu -o /out/a.ptx; cp *.cmake *.pc /out/lib/cmake/a
        install ci.sh /out; echo 'PATH=/usr/local/cuda/bin; cd /tmp' >/out/README
        echo 'CUDA is often in /usr/local/cuda.' >/out/notes.txt
        printf '# From /build/src\\ntmp = /tmp\\n' >/out/a.conf
        echo 'find_path(A cuda.h PATHS /usr/local/cuda/include)' | tee /out/a.in >/out/lib/cmake/a/aConfig.cmake""")
    assert "of the box" not in app.run() and "box_paths" not in app.manifest
    for name, text in {**own, "aConfig.cmake": (app.out / "a.in").read_text()}.items():
        assert next(app.out.rglob(name)).read_text() == text


def test_a_path_in_a_binary_may_follow_a_number_but_not_a_folder(project):
    numbers = ["0x1p63f", "8.0f", "10.0f", "-1.0f", "12.4f", "3.141592653589793", "-1"]
    texts = ["src", "..", ".", "%s", "${A}", "is in ", "the folder FOO"]
    fields = [(f"typeof({number}) n", f'{number}, "/out/share/a"') for number in numbers] \
        + [("int n", f'0, "{text}/out/share/a"') for text in texts]
    app = project(files={f"{index}.c": f"const struct {{ {field}; char path[32]; }} s = {{{values}}};"
                         for index, (field, values) in enumerate(fields)}, build="gcc -c *.c; cp *.o /out")
    app.run()
    assert app.manifest["box_paths"] == {f"{index}.o": ["/out/share/a"] for index in range(len(numbers))}


def test_a_folder_of_all_packages_is_found_by_each_library_that_is_used_or_leaves_nothing(project, tmp):
    app = project(host={"tools": "cmake, ninja", "packages": "lz4-c, zlib"}, files={"CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(k NONE)
        set(P /opt/cudabox/packages)
        add_library(k INTERFACE)
        target_include_directories(k INTERFACE ${P}/include)
        target_link_directories(k INTERFACE ${P}/lib)
        target_link_libraries(k INTERFACE -L${P}/lib/ -Wl,-rpath,${P}/lib lz4 -lz)
        install(TARGETS k EXPORT k)
        install(EXPORT k FILE k-config.cmake DESTINATION lib/cmake/k)"""},
                  build="cmake -B b -G Ninja -DCMAKE_INSTALL_PREFIX=/out; ninja -C b install")
    assert "of the box" not in app.run()
    write_files(tmp, {"lz4/lib/liblz4.so": "", "lz4/include/lz4.h": "", "z/lib/libz.a": "", "z/include/zlib.h": "",
                      "user/a.c": "", "user/CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
        project(user C)
        set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
        set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
        find_package(k REQUIRED)
        add_executable(a a.c)
        target_link_libraries(a k)"""})

    def flags(*prefixes):
        build = tmp / f"b{len(prefixes)}"
        output_of("cmake", "-S", tmp / "user", "-B", build,
                  "-DCMAKE_PREFIX_PATH=" + ";".join(map(str, (app.out, *prefixes))))
        made = build / "CMakeFiles/a.dir"
        return (made / "link.txt").read_text().split() + re.findall(r"-isystem \S+", (made / "flags.make").read_text())

    found = flags(tmp / "lz4", tmp / "z")
    for name in ("lz4", "z"):
        assert {f"-L{tmp}/{name}/lib", f"-Wl,-rpath,{tmp}/{name}/lib", f"-isystem {tmp}/{name}/include"} <= set(found)
    assert [flag for flag in flags() if flag.startswith("-")] == ["-o", "-llz4", "-lz"]
