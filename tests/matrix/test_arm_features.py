"""cudabox's other features, beside a cell that is cross-built for aarch64."""
import json
import shutil

from harness.arm import NEEDS_QEMU_IN_A_BOX, OLD_KERNEL, nvidia_arm, preloading
from harness.clangd import Clangd
from harness.cubins import cubin
from harness.extensions import shared_library
from harness.project import KERNEL, Project, read_json
from harness.report import Report

pytestmark = NEEDS_QEMU_IN_A_BOX

ARM = {"platform": "aarch64", "compiler": "gcc 14"}
BOTH = {**ARM, "platform": "x86_64, aarch64"}
CUDA = {"version": "13.0.2", "arch": "90"}
MAIN = "int main(void) { return 0; }\n"


def test_a_used_recipe_is_built_for_each_platform_and_bundled(project):
    project("library", files={"l.c": "int answer(void) { return 0; }\n"},
            build="mkdir /out/lib; gcc -shared -fPIC l.c -o /out/lib/libl.so")
    app = project(files={"m.c": "int answer(void); int main(void) { return answer(); }\n"}, host=BOTH,
                  build="gcc m.c -ll -o /out/m", test={"run": "/out/m", "clean": "yes"}, bundle={},
                  extra="[use l]\nrecipe = ../library\n")
    assert "passed (under qemu)" in app.run()
    cells = app.folder("*2.28"), app.folder("*-aarch64")
    for cell in cells:
        assert read_json(cell / "manifest.json")["bundle"]["libraries"] == ["libl.so"]
    assert "+ [use l] platform: aarch64" in app.cudabox("diff", *cells, status=1).stdout


def test_a_folder_with_only_the_builders_libraries_gets_a_note(project, tmp):
    (tmp / "site/lib").mkdir(parents=True)
    shared_library(tmp / "site/lib", "libsite.so", "int site;")
    app = project(host=BOTH, build="true", extra=f"[use site]\npath = {tmp}/site\n")
    said = app.cudabox("lock").stderr
    assert said.count("cannot link to it") == 1
    assert "lib/libsite.so is for x86-64, and a cell for aarch64" in said


def test_fetched_and_prefetched_files_reach_each_platforms_build(project):
    app = project(host=BOTH, files={"dep/dep.c": MAIN}, extra="[fetch dep]\nsource = dep\n", build={
        "prefetch": "uname -m >/deps/machine",
        "build": 'test "$(cat /deps/machine)" = ${platform}; gcc /build/dep/dep.c -o /out/a'}, test="/out/a")
    assert "passed (under qemu)" in app.run()


def test_each_platform_takes_a_processor_level_of_its_own(project):
    app = project(host={**BOTH, "cpu": "x86-64-v2"}, files={"a.c": MAIN}, seed=False,
                  build="gcc a.c -o /out/a; gcc -dM -E a.c >/out/macros")
    assert "[host *-aarch64]" in app.run(status=2)
    app.edit("[build]", "[host *-aarch64]\ncpu = armv9-a\n[build]")
    app.seed()
    app.run()
    assert read_json(app.folder("*-aarch64") / "manifest.json")["cpu"]["level"] == "armv9-a"
    assert "__ARM_FEATURE_SVE2 " in (app.folder("*-aarch64") / "out/macros").read_text()
    assert "__SSE4_2__" in (app.folder("*2.28") / "out/macros").read_text()


def test_the_shared_cache_says_how_a_test_ran(project, tmp):
    app = project(host=ARM, files={"a.c": MAIN}, build="gcc a.c -o /out/a", test="/out/a")
    app.env.update(CUDABOX_CACHE=tmp / "cache", CUDABOX_CACHE_WRITE="yes")
    old_kernel = preloading(tmp, OLD_KERNEL)

    def run_afresh(**options):
        shutil.rmtree(app.dir / "cudabox-out", ignore_errors=True)
        return app.run(**options)
    assert "test skipped" in run_afresh(env=old_kernel)
    said = run_afresh(env=old_kernel)
    assert "cache      fetched" in said and app.record["test"] == "skipped"
    said = run_afresh()
    assert "its test is due" in said and "passed (under qemu)" in said
    assert "passed (from cache, under qemu)" in run_afresh()
    assert "up to date (under qemu)" in app.run()


def test_doctor_says_whether_arm_programs_can_run(project, tmp):
    app = project(build="true")

    def check(**options):
        [found] = [one for one in app.json("doctor", **options) if one["check"] == "aarch64"]
        return found["state"], found["text"]
    assert check() == ("ok", "a box can run its programs, under qemu")
    state, text = check(env=preloading(tmp, OLD_KERNEL))
    assert state == "note" and "Linux 6.7" in text


def test_toolkits_names_the_platforms_of_a_release(project):
    old, new = (project(name, build="true").json("toolkits", name)[0] for name in ("11.3", "11.4"))
    assert (old["platforms"], new["platforms"]) == (["x86_64"], ["x86_64", "aarch64"])


def test_fix_adds_the_targets_package(project):
    app = project(host=ARM, files={"z.c": "#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n"},
                  build="gcc z.c -lz -o /out/z", test="/out/z")
    assert "passed (under qemu)" in app.run("--fix")
    assert "packages = zlib" in app.recipe.read_text()


def test_a_cmake_package_is_relocated(tmp_path):
    app = Project.create(tmp_path / "app", {"k.cu": KERNEL, "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(p CUDA CXX)
        find_package(CUDAToolkit REQUIRED)
        add_library(k SHARED k.cu)
        target_include_directories(k PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
        target_link_libraries(k PUBLIC ${CUDA_cudart_LIBRARY})
        install(TARGETS k EXPORT k LIBRARY DESTINATION lib)
        install(EXPORT k FILE kConfig.cmake DESTINATION lib/cmake/k)"""}, nvidia=nvidia_arm(), cuda=CUDA,
        host={**ARM, "tools": "cmake, meson, ninja", "packages": "zlib", "python": "3.12"},
        build="cmake -B c -DCMAKE_INSTALL_PREFIX=/out && make -C c install")
    app.run()
    config = (app.out / "lib/cmake/k/kConfig.cmake").read_text()
    assert "NAMES libcudart.so" in config and "sbsa" not in config and "/usr/local" not in config


def mock_for_both(site, label, version):
    site.add_mock_toolkit(label, version)
    site.add_component(label, "cuda_cudart", version, {
        "include/cuda_runtime.h": "", "lib/libcudart.so.12": "",
        f"pkg-config/cudart-{label[:4]}.pc": "Libs: -L${libdir} -lcudart\nCflags: -I${includedir}\n"})
    path = site.dir / f"cuda/redist/redistrib_{label}.json"
    manifest = read_json(path)
    for component in manifest.values():
        if "linux-x86_64" in component:
            component["linux-sbsa"] = component["linux-x86_64"]
    path.write_text(json.dumps(manifest))


def test_a_pkg_config_file_requires_the_toolkits_module(project, site):
    mock_for_both(site, "12.8.1", "12.8.93")
    app = project(cuda={"version": "12.8", "arch": "none"}, host=ARM, nvidia=site,
                  files={"k.pc": "Name: k\nVersion: @\nDescription: k\n"
                                 "Libs: -L/usr/local/cuda/targets/sbsa-linux/lib -lcudart\n"
                                 "Cflags: -I/usr/local/cuda/targets/aarch64-linux/include\n"},
                  build="mkdir -p /out/lib/pkgconfig; sed s/@/1/ k.pc >/out/lib/pkgconfig/k.pc")
    app.run()
    text = (app.out / "lib/pkgconfig/k.pc").read_text()
    assert "Requires: cudart-12.8" in text and "targets" not in text


def test_the_report_compares_kernels_within_each_platform(project, site):
    mock_for_both(site, "12.8.1", "12.8.93")
    mock_for_both(site, "12.9.1", "12.9.86")
    registers = {"x86_64/128": 32, "x86_64/129": 32, "aarch64/128": 64, "aarch64/129": 128}
    app = project(cuda={"version": "12.8, 12.9", "arch": "none"}, host=BOTH, nvidia=site,
                  files={f"{folder}/k.cubin": cubin({"k": count}) for folder, count in registers.items()},
                  build="cp ${platform}/${cuda_nodot}/* /out")
    app.run()
    report = Report(app)
    assert report.text("glibc2.28").startswith("No kernel got worse")
    assert "128 registers" in report.text("glibc2.28-aarch64")


def test_clangd_reads_arm_code(tmp_path):
    files = {"a.c": "#include <arm_neon.h>\n#include <stdio.h>\n"
                    "int32x4_t dot(int32x4_t a, int8x16_t b) { return vdotq_s32(a, b, b); }\n"
                    "_Static_assert(__ARM_FEATURE_DOTPROD, \"\");\n",
             "k.cu": "#include <vector>\n#include <cmath>\n#include <cuda_fp16.h>\n" + KERNEL}
    app = Project.create(tmp_path / "app", files, nvidia=nvidia_arm(), cuda={**CUDA, "arch": "90, 110"},
                         host={**ARM, "cpu": "armv8.2-a+fp16+dotprod"},
                         build="gcc -c a.c -o /out/a.o; nvcc -c k.cu -o /out/k.o")
    app.cudabox("build", "-j2")
    with Clangd(app.dir) as clangd:
        assert [clangd.errors(name) for name in files] == [[], []]
