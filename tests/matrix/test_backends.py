"""maturin and nanobind: from no recipe to a wheel with a kernel, which comes out the same again."""
import json
import re
import zipfile

import pytest

from harness.archives import sha256, tar
from harness.driver import no_gpu
from harness.project import KERNEL, write_files

# As much of CPython's interface as one module needs. maturin knows its bindings by this name.
BINDINGS = {
    "Cargo.toml": '[package]\nname = "pyo3-ffi"\nversion = "0.22.0"\nedition = "2021"\n'
                  "[features]\nextension-module = []\n",
    "src/lib.rs": """use std::ffi::{c_char, c_long, CStr};
extern "C" {
    fn PyModule_Create2(definition: *mut usize, version: i32) -> usize;
    fn PyModule_AddIntConstant(module: usize, name: *const c_char, value: c_long) -> i32;
}
pub unsafe fn module(name: &'static CStr, answer: c_long) -> usize {
    let definition = vec![1, 0, 0, 0, 0, name.as_ptr() as usize, 0, usize::MAX, 0, 0, 0, 0, 0];
    let module = PyModule_Create2(definition.leak().as_mut_ptr(), 1013);
    assert_eq!(PyModule_AddIntConstant(module, c"answer".as_ptr(), answer), 0);
    module
}"""}
PACKAGE = '[project]\nname = "rk"\nversion = "1.0"\n'


def maturin(dependency, cargo_settings, package=PACKAGE):
    return {
        "pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n' + package,
        "Cargo.toml": '[package]\nname = "rk"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ncrate-type = ["cdylib"]\n'
                      f'[dependencies]\npyo3-ffi = {{ {dependency}, features = ["extension-module"] }}\n',
        ".cargo/config.toml": cargo_settings,
        "k.cu": KERNEL + 'extern "C" int answer() { return 42; }',
        "build.rs": """fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let library = format!("{out}/libk.a");
            let mut nvcc = std::process::Command::new("nvcc");
            nvcc.args(["-lib", "-arch=sm_80", "-Xcompiler=-fPIC", "k.cu", "-o", &library]);
            assert!(nvcc.status().unwrap().success());
            println!("cargo:rustc-link-search={out}\\ncargo:rustc-link-search=/usr/local/cuda/lib64");
            for name in ["k", "cudart_static", "stdc++"] { println!("cargo:rustc-link-lib={name}"); }
        }""",
        "src/lib.rs": """extern "C" { fn answer() -> i32; }
            #[no_mangle]
            pub unsafe extern "C" fn PyInit_rk() -> usize { pyo3_ffi::module(c"rk", answer().into()) }"""}


@pytest.fixture
def registry(serve, tmp):
    """A sparse registry with that one crate."""
    crate = tar({f"pyo3-ffi-0.22.0/{name}": text for name, text in BINDINGS.items()}, "gz")
    server = serve(tmp / "registry")
    server.checksum = sha256(crate)
    write_files(tmp / "registry", {
        "config.json": json.dumps({"dl": f"{server}/crates"}), "crates/pyo3-ffi/0.22.0/download": crate,
        "py/o3/pyo3-ffi": json.dumps({"name": "pyo3-ffi", "vers": "0.22.0", "deps": [], "cksum": server.checksum,
                                      "features": {"extension-module": []}, "yanked": False}) + "\n"})
    return server


def drafted(project, files, test, name="app"):
    app = project(name, seed=False, files=files)
    app.recipe.unlink()
    app.cudabox("init", env=no_gpu())
    app.recipe.write_text(f'{app.recipe.read_text()}\n[test]\nrun = cd / && python -c "{test}"\n')
    app.seed()
    return app


def check_wheel(app, tmp):
    """It has the kernel and no path of this machine, and a second build has the same bytes."""
    [path] = app.out.glob("*manylinux*.whl")
    with zipfile.ZipFile(path) as wheel:
        contents = b"".join(wheel.read(name) for name in wheel.namelist())
    assert b".nv_fatbin" in contents
    assert str(tmp).encode() not in contents and app.env["CUDABOX_STORE"].encode() not in contents
    app.cudabox("verify", app.cell / "manifest.json")
    return path


def test_maturin_gets_its_crates_through_prefetch(project, registry, tmp):
    files = maturin('version = "0.22", registry = "own"', f'[registries.own]\nindex = "sparse+{registry}/"\n')
    files["Cargo.lock"] = f"""version = 3
[[package]]\nname = "pyo3-ffi"\nversion = "0.22.0"\nsource = "sparse+{registry}/"\nchecksum = "{registry.checksum}"
[[package]]\nname = "rk"\nversion = "1.0.0"\ndependencies = ["pyo3-ffi"]\n"""
    app = drafted(project, files, "import rk; assert rk.answer == 42")
    assert "cargo vendor --locked" in app.recipe.read_text()
    app.run()
    # Another machine must get the same files, even once the registry has a newer release.
    pinned, index = app.pins("prefetch"), tmp / "registry/py/o3/pyo3-ffi"
    index.write_text(index.read_text() + index.read_text().replace("0.22.0", "0.22.1"))
    other = drafted(project, files, "import rk", name="other")
    other.cudabox("lock")
    assert len(registry.asked("*/download")) == 2 and other.pins("prefetch") == pinned
    registry.stop()
    check_wheel(app, tmp)


def test_maturin_can_be_asked_for_dependencies_with_a_mirror_and_no_cargo_lock(project, registry):
    # The proxy keeps cargo on this machine even if it passed over the mirror.
    settings = (f'[http]\nproxy = "{registry}"\n[source.crates-io]\nreplace-with = "site"\n'
                f'[source.site]\nregistry = "sparse+{registry}/"\n')
    app = drafted(project, maturin('version = "0.22"', settings, package=""), "import rk")
    app.cudabox("lock")
    registry.stop()
    app.shell("cargo metadata --format-version 1 | grep -q /deps/crates/pyo3-ffi")


def test_the_prefetch_that_a_failure_proposes_builds_for_an_old_glibc(project, registry):
    files = maturin('version = "0.22", registry = "own"', f'[registries.own]\nindex = "sparse+{registry}/"\n')
    app = project(files=files, build=None, wheel={}, cuda={"version": "12.6", "arch": "80"},
                  host={"glibc": "2.17", "tools": "rust"}, env={"CARGO_NET_RETRY": "0"})
    advice = app.run(status=1)
    prefetch, home = (re.search(f"{key} = .*", advice)[0] for key in ("prefetch", "CARGO_HOME"))
    app.edit("[env]", f"[build]\n{prefetch}\n[env]\n{home}")
    app.run()
    assert list(app.out.glob("rk-*manylinux_2_17_*.whl"))


def test_maturin_takes_a_vendored_folder(project):
    settings = '[source.crates-io]\nreplace-with = "vendored"\n[source.vendored]\ndirectory = "vendor"\n'
    crate = {**BINDINGS, "Cargo.toml.orig": "", "src/target/mod.rs": "", "lib/libimport.a": "!<arch>\n"}
    checksums = {"files": {name: sha256(text.encode()) for name, text in crate.items()}, "package": None}
    files = {**maturin('version = "0.22"', settings), "vendor/pyo3-ffi/.cargo-checksum.json": json.dumps(checksums),
             **{f"vendor/pyo3-ffi/{name}": text for name, text in crate.items()}}
    app = drafted(project, files, "import rk; assert rk.answer == 42")
    assert "prefetch" not in app.recipe.read_text()
    app.run()
    (app.dir / "build.rs").write_text("fn main() { unknown(); }")
    assert "wheel: error[E0425]: cannot find function `unknown`" in app.run(status=1)


def test_nanobind_makes_a_wheel_for_the_stable_abi(project, tmp):
    app = drafted(project, {
        "pyproject.toml": '[build-system]\nrequires = ["scikit-build-core", "nanobind"]\n'
                          'build-backend = "scikit_build_core.build"\n[project]\nname = "nb"\nversion = "1.0"\n'
                          '[tool.scikit-build]\nwheel.py-api = "cp312"\ncmake.build-type = "Quick"\n',
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.26)
            project(nb LANGUAGES CXX CUDA)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
            find_package(nanobind CONFIG REQUIRED)
            nanobind_add_module(nb STABLE_ABI m.cpp k.cu)
            install(TARGETS nb DESTINATION .)""",
        "k.cu": KERNEL + "int answer() { return 42; }",
        "m.cpp": '#include <nanobind/nanobind.h>\nint answer();\nNB_MODULE(nb, m) { m.def("answer", answer); }',
    }, "import nb; assert nb.answer() == 42")
    app.run()
    assert "-cp312-abi3-" in check_wheel(app, tmp).name


@pytest.mark.parametrize("files, words", [
    ({"Cargo.toml": '[target."cfg(unix)".dependencies]\nlibc = "0.2"'}, "cargo vendor --respect"),
    ({"Cargo.toml": '[dependencies]\nown = { path = "own" }'}, None),
    ({"pyproject.toml": '[build-system]\nbuild-backend = "maturin"\n[tool.maturin]\nmanifest-path = "a b/Cargo.toml"',
      "a b/Cargo.toml": "", "Cargo.lock": '[[package]]\nsource = "a"'},
     "cargo vendor --locked --manifest-path 'a b/Cargo.toml' ")])
def test_init_prefetches_only_for_crates_from_elsewhere(project, files, words):
    app = project(seed=False, files=files)
    app.recipe.unlink()
    app.cudabox("init", env=no_gpu())
    assert words in app.recipe.read_text() if words else "prefetch" not in app.recipe.read_text()
