"""`cpu` sets the processor level, and a run states the highest that any compile asked for.

Nothing that is compiled for a level is run, so these pass on any processor.
"""
import re

import pytest

from harness.driver import no_gpu
from harness.processors import V1, V2, V3, V4, pretend_processor
from harness.project import KERNEL, output_of, read_json

SUM = "float a[1024], b[1024];\nint main(int n, char **v) { for (int i = 0; i < 1024; i++) a[i] += b[i] * n; }\n"
FILES = {"m.c": SUM, "sub/n.c": "int n(void) { return 1; }\n", "probe.c": "int main(void) { return 7; }\n"}
LEVEL = """level() { "$@" -dM -E -xc /dev/null | grep -oE '__(SSE4_2|AVX2|AVX512F)__' | sort | xargs; }\n"""
OF_V2, OF_V3 = "__SSE4_2__", "__AVX2__ __SSE4_2__"


def runs_on(said):
    return re.search(r"runs on +(.*\n(?: {13}.*\n)*)", said)[1]


@pytest.mark.parametrize("compiler, names", [
    ("gcc 13", "gcc g++ cc"), ("gcc 8", "gcc g++"), ("clang 18", "clang clang++ cc gcc")])
def test_cpu_is_the_default_and_what_native_means_and_the_project_has_the_last_word(project, compiler, names):
    app = project(host={"compiler": compiler, "cpu": "v3"})
    said = app.shell(LEVEL + f"""echo -march=native >/tmp/f
        for cc in {names}; do
            level $cc; level env -i /usr/bin/$cc; level $cc -march=native -mtune=native; level $cc @/tmp/f
            level $cc -march=nehalem -march=native
            level $cc -march=nehalem; level $cc -march=native -march=nehalem; level $cc -mno-avx
            C_APPEND_FLAGS=-march=nehalem level $cc
        done""")
    assert said.splitlines() == ([OF_V3] * 5 + [OF_V2] * 4) * len(names.split())


def test_an_old_compiler_gets_all_that_the_name_of_a_level_gives_a_new_one(project):
    def enabled(compiler, level):
        said = project(host={"compiler": compiler, "cpu": level}).shell("gcc -Q --help=target")
        return set(re.findall(r"^ +(-m[\w.-]+)\s+\[enabled]", said, re.M))
    old, new = (enabled(compiler, "v4") - enabled(compiler, "v1") for compiler in ("gcc 8", "gcc 13"))
    # The old one has these as parts of SSE4.2 and SSE3.
    assert "-mavx512vl" in old and old | {"-mcrc32", "-mmwait"} == new


def test_clang_for_another_processor_gets_no_level(project):
    app = project(host={"compiler": "clang 18", "cpu": "v3"}, files=FILES,
                  build="clang --target=wasm32 -msimd128 -w -c m.c")
    app.run()
    assert app.manifest["cpu"] == {"level": "x86-64"}


def test_the_level_shapes_the_code_and_keys_the_cache(project):
    app = project(host={"cpu": "x86-64"}, files=FILES,
                  build={"build": "gcc -O3 -c m.c; gcc -o /out/m m.o", "cache": "yes"})
    assert "any x86-64 processor: no compile asked for more than SSE2" in runs_on(app.run())
    assert "ymm" not in output_of("objdump", "-d", app.out / "m")
    app.edit("cpu = x86-64", "cpu = X86_64_V3")
    said = app.run()
    assert "processors of x86-64-v3 (AVX2)\n" in runs_on(said) and "above" not in said
    assert "ymm" in output_of("objdump", "-d", app.out / "m")
    assert app.manifest["recipe"]["host"]["cpu"] == "x86-64-v3"
    assert app.json("verify", app.cell)["verdict"] == "identical"


@pytest.mark.parametrize("value, message", [
    ("native", "other outputs on each machine; for this one, write 'cpu = x86-64"),
    ("haswell", "write 'cpu = x86-64-v3'"), ("AVX2", "write 'cpu = x86-64-v3'"),
    ("-march=skylake-avx512", "write 'cpu = x86-64-v4'"), ("v2, v3", "[matrix]"),
    ("v5", "x86-64-v3 (AVX2), x86-64-v4 (AVX-512)")])
def test_what_is_no_level_is_told_what_to_write(project, value, message):
    assert message in project(host={"cpu": value}, seed=False).cudabox("plan", status=2).stderr


def test_levels_may_be_an_axis(project):
    app = project(host={"cpu": "${level}"}, matrix={"level": "v2, v3"}, files=FILES, build="gcc -o /out/m m.c")
    assert [cell["cpu"]["level"] for cell in app.json("run")["cells"]] == ["x86-64-v2", "x86-64-v3"]


V3_FOR_M = {"level": "x86-64-v3", "file": "m.c"}
ASKED = {
    "a name": ("gcc -march=haswell -o /out/m m.c", V3_FOR_M),
    "a response file": ("echo -mfma >f; gcc @f -o /out/m m.c", V3_FOR_M),
    "appended": ("C_APPEND_FLAGS=-mavx2 gcc -o /out/m m.c", V3_FOR_M),
    "taken back": ("gcc -march=skylake-avx512 -mno-avx512f -o /out/m m.c", V3_FOR_M),
    "the highest": ("gcc -mavx2 -c m.c; cd sub; gcc -mavx512f -c n.c; gcc -o /out/m ../m.o n.o",
                    {"level": "x86-64-v4", "file": "sub/n.c"}),
    "extras": ("gcc -march=cascadelake -mamx-tile -o /out/m m.c",
               {"level": "x86-64-v4", "extras": ["amx_tile", "avx512vnni"], "file": "m.c"}),
    "a made-up name": ("f=$(mktemp XXXXXX.c); cp m.c $f; gcc -msse4.1 -o /out/m $f", {"level": "x86-64-v2"}),
    "stripped and renamed": ("gcc -mavx2 m.c; strip a.out; mv a.out /out/m", V3_FOR_M),
    "in an archive": ("gcc -mavx2 m.c; mv a.out m; tar czf /out/m.tar.gz m; gcc -o /out/p probe.c", V3_FOR_M),
    "probes": ("""gcc -mavx512f -E m.c >/dev/null; gcc -mavx512f -fsyntax-only m.c; gcc -mavx512f -MM m.c
                  gcc -mavx512f -c -o /dev/null m.c; gcc -mavx512f -xc -c -o empty.o /dev/null
                  cp m.c conftest.c; gcc -mavx512f -c conftest.c
                  gcc -mavx512f -mno-such-option -c m.c || true
                  gcc -mavx512f -o probe probe.c; rm probe
                  gcc -mavx2 -o /out/m m.c""", V3_FOR_M),
}


@pytest.mark.parametrize("case", ASKED)
def test_the_manifest_has_the_most_that_a_compile_asked_for(project, case):
    app = project(files=FILES, build=ASKED[case][0])
    app.run()
    assert app.manifest["cpu"] == ASKED[case][1]


@pytest.mark.parametrize("tools, files, build", [
    ("cmake, ninja", {"CMakeLists.txt": """cmake_minimum_required(VERSION 3.18)
        project(a C)
        include(CheckCCompilerFlag)
        check_c_compiler_flag(-mavx512f HAS)
        add_executable(m m.c)
        target_compile_options(m PRIVATE $<$<BOOL:${HAS}>:-mavx2>)"""}, "cmake -B b -G Ninja"),
    ("meson, ninja", {"meson.build": """project('a', 'c')
        has = meson.get_compiler('c').has_argument('-mavx512f')
        executable('m', 'm.c', c_args: has ? ['-mavx2'] : [])"""}, "meson setup b")], ids=["cmake", "meson"])
def test_a_build_systems_checks_do_not_count(project, tools, files, build):
    app = project(host={"tools": tools}, files={**FILES, **files}, build=f"{build}; ninja -C b; cp b/m /out")
    app.run()
    assert app.manifest["cpu"] == V3_FOR_M


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_a_level_above_the_recipes_passes_and_is_stated_everywhere(project, isolation):
    app = project(files=FILES, build="env -i TMPDIR=$TMPDIR /usr/bin/gcc -mavx512f -o /out/m m.c")
    said = app.run("--isolation", isolation)
    claim = "processors of x86-64-v4 (AVX-512), for m.c; others only if that code is picked at run time"
    assert claim in runs_on(said) and "m.c was compiled with -mavx512f" in said
    assert "set 'cpu = x86-64-v4' in [host]" in said
    assert claim in (app.dir / "cudabox-out/report.html").read_text()
    assert claim in app.cudabox("audit", app.out / "m").stdout
    recorded = {"level": "x86-64-v4", "file": "m.c"}
    assert app.json("audit", app.cell)["cpu"] == {app.cell.name: recorded}
    assert app.json("run", "--isolation", isolation)["cells"][0]["cpu"] == recorded


def test_an_ordinary_user_gets_the_same_record(project):
    app = project(host={"cpu": "v2"}, files=FILES, build="gcc -mavx2 -o /out/m m.c")
    app.run()
    first = app.manifest
    app.own_store()
    app.as_ordinary_user()
    app.run("--out", "again")
    assert read_json(app.dir / "again" / app.cell.name / "manifest.json") == first and first["cpu"] == V3_FOR_M


def test_hits_of_the_cache_count_under_nvcc_too(project):
    app = project(cuda={"version": "12.6", "arch": "80"}, files={"k.cu": KERNEL, "note": ""},
                  build="nvcc -Xcompiler -march=native,-mavx2 -c -o /out/k.o k.cu")
    app.run()
    (app.dir / "note").write_text("another source")
    said = app.run()
    assert "-march=native was taken as" in said and "1 of 1 compile cached" in said
    assert app.manifest["cpu"] == {"level": "x86-64-v3", "file": "k.cu"}


def test_native_without_a_level_names_the_key(project):
    app = project(files=FILES, build="C_APPEND_FLAGS=-march=native gcc -O3 -o /out/m m.c")
    pretend_processor(app, V3)
    said = app.run()
    assert "no vector code beyond SSE2" in said and "set 'cpu' in [host]; this host can run 'cpu = x86-64-v3'" in said
    assert app.manifest["cpu"] == {"level": "x86-64"}


def test_a_builder_that_cannot_run_the_level_says_so_before_and_after_a_failure(project):
    app = project(host={"cpu": "v4"}, files=FILES, build="gcc -o /out/m m.c")
    pretend_processor(app, V2)
    said = app.run()
    assert said.index("this host's processor has only x86-64-v2") < said.index("  build  ")
    assert "the outputs cannot run on this host: its processor has only x86-64-v2" in said
    app.edit("gcc -o /out/m m.c", "echo cannot run C compiled programs; false")
    assert re.search(r"cure +Perhaps the cause: (.*\n)+.*set 'cpu = x86-64-v2'", app.run(status=1))


def test_a_test_that_fails_on_a_host_without_an_extra_is_told_of_it(project):
    app = project(files=FILES, build="gcc -mavx512vnni -mamx-tile -o /out/m m.c", test="false")
    pretend_processor(app, V4 + " avx512_vnni")
    said = app.run(status=1)
    assert "unless they pick their code at run time: its processor lacks amx_tile\n" in said
    assert "asked for x86-64-v4 (AVX-512) with amx_tile and avx512vnni, and this host's processor lacks" in said


@pytest.mark.parametrize("flags, level, for_wheel", [
    (V1, "x86-64", "x86-64"), (V2 + " avx", "x86-64-v2", "x86-64-v2"), (V4, "x86-64-v4", "x86-64-v3")])
def test_init_writes_a_level_that_fits_this_host(project, flags, level, for_wheel):
    for files, expected in [({"a.cu": KERNEL + "int main() {}"}, level), ({"setup.py": "", "a.cu": KERNEL}, for_wheel)]:
        app = project(seed=False, files=files)
        app.recipe.unlink()
        pretend_processor(app, flags)
        app.cudabox("init", env=no_gpu())
        assert f"\ncpu = {expected} ; " in app.recipe.read_text()
    assert f"runs up to 'cpu = {level}'" in app.cudabox("doctor", status=None).stdout
