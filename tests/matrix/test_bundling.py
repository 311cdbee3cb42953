"""Bundling the real NVRTC, and bundling beside other features."""
from harness.extensions import ASK, COMPILE, LZ4, NVRTC, OPENER, TOOLKIT, extension, shared_library, unpacked
from harness.paths import STORE
from harness.project import output_of, write_files
from harness.wheels import add_wheel


def test_nvrtc_is_bundled_unmodified_with_its_builtins_and_licence(project, tmp):
    app = project(build=None, cuda=NVRTC, wheel={"bundle": "nvrtc"},
                  files=extension(f'libraries=["nvrtc"], {TOOLKIT}', "#include <nvrtc.h>",
                                  COMPILE + "return PyLong_FromLong(status);"),
                  test={"clean": "yes", "run": ASK + "\nls /usr/lib64 >/tmp/all; ! grep nvrtc /tmp/all"})
    app.run()
    assert "answer 0\n" in app.log
    wheel = unpacked(app, tmp)
    original = STORE / "trees" / app.pins("cuda")["cuda-nvrtc"]["sha256"]
    assert sorted(path.name for path in wheel.glob("own.libs/*")) == ["libnvrtc-builtins.so.12.6", "libnvrtc.so.12"]
    for copy in wheel.glob("own.libs/*"):
        assert copy.read_bytes() == (original / "targets/x86_64-linux/lib" / copy.name).read_bytes()
    assert "NVIDIA" in (wheel / "own-1.0.dist-info/licenses/bundled/cuda-nvrtc/LICENSE").read_text()


def test_a_copy_of_nvrtc_among_the_outputs_needs_its_builtins(project):
    app = project(cuda=NVRTC, files={"a.c": "#include <nvrtc.h>\nint main() { %s return status; }" % COMPILE},
                  build="gcc -o /out/a a.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lnvrtc\n"
                        "cp $CUDA_HOME/lib64/libnvrtc.so.12 /out",
                  test={"clean": "yes", "run": "/out/a; test ! -e /usr/lib64/libnvrtc-builtins.so.12.6"})
    assert "/out/libnvrtc.so.12 opens libnvrtc-builtins.so.12.6 at run time" in app.run(status=1)
    app.edit("libnvrtc.so.12 /out", "libnvrtc{.so.12,-builtins.so.12.6} /out")
    app.run()
    output_of(app.out / "a")


def test_a_clean_box_runs_a_packages_programs_but_lends_a_wheel_none_of_its_libraries(project):
    app = project(build=None, wheel={}, host={"packages": "lz4-c"}, test={"clean": "yes", "run": "lz4 --version"},
                  files=LZ4)
    app.shell("true")
    app.own_store(borrow=("layers", "trees"))
    app.as_ordinary_user()
    app.run("--offline", "--no-test")
    app.cudabox("test", "--offline")
    write_files(app.dir, {"own/__init__.py": "import ctypes; ctypes.CDLL('liblz4.so.1')"})
    assert "liblz4.so is not in the wheel" in app.run(status=1)


def test_a_bundled_torch_brings_what_it_opens_and_its_wheels_licence(project, tmp):
    beside = "-Wl,-rpath,$ORIGIN"
    index = add_wheel(tmp / "index", "cudabox-test-torch", "1.0", {
        "cudabox_test_torch-1.0.dist-info/licenses/LICENSE": "Theirs.",
        "torch/lib/libc10.so": shared_library(
            tmp, "libc10.so", OPENER % ("c10", '!!dlopen("libcaffe2_nvrtc.so", 2)'), beside),
        "torch/lib/libcaffe2_nvrtc.so": shared_library(
            tmp, "libcaffe2_nvrtc.so", "int c10(); int f() { return c10(); }", tmp / "libc10.so", beside)})
    folder = "/opt/cudabox/pip/lib/python3.12/site-packages/torch/lib"
    links = f'libraries=["c10", "dl"], library_dirs=["{folder}"], runtime_library_dirs=["{folder}"]'
    app = project(build=None, host={"pip": "cudabox-test-torch", "pip_index": index}, wheel={"bundle": "torch"},
                  files=extension(links, "int c10();", "return PyLong_FromLong(c10());"),
                  test={"clean": "yes", "run": ASK})
    app.run()
    assert "answer 1\n" in app.log
    [licence] = unpacked(app, tmp).glob("*.dist-info/licenses/bundled/*/LICENSE")
    assert licence.read_text() == "Theirs."


def test_a_wheel_bundles_from_the_box_without_namespaces_too(project, tmp):
    app = project(build=None, wheel={}, host={"packages": "lz4-c"}, files=LZ4)
    app.run("--isolation", "paths")
    assert "is from lz4-c " in (unpacked(app, tmp) / "own-1.0.dist-info/licenses/bundled/NOTICE").read_text()
