"""What a wheel takes in: from where, with which licence, and with what it opens at run time."""
import pytest

from harness.extensions import ASK, NVRTC, OPENER, TOOLKIT, extension, shared_library, unpacked


def test_parts_and_other_libraries_that_a_bundled_one_opens_go_with_it(project, site, tmp):
    def library(soname, text=""):
        return {f"lib/{soname}": shared_library(tmp, soname, text)}
    site.add_mock_toolkit()
    site.add_component("12.6.3", "cuda_nvrtc", "12.6.85", library("libnvrtc.so.12") | library(
        "libnvrtc-builtins.so.12.6") | library("libnvrtc-builtins.alt.so.12.6"))
    site.add_component("12.6.3", "libnvjitlink", "12.6.85", library("libnvJitLink.so.12"))
    site.add_component("12.6.3", "libcufft", "11.3.0", library(
        "libcufft.so.11", OPENER % ("plan", 'dlopen("libnvJitLink.so.12", 2) && dlopen("libnvrtc.so.12", 2)')))
    app = project(build=None, nvidia=site, cuda={**NVRTC, "libraries": "cufft, nvrtc"}, wheel={"bundle": "cufft"},
                  files=extension(f'libraries=[":libcufft.so.11", "dl"], {TOOLKIT}', "int plan(void);",
                                  "return PyLong_FromLong(plan());"), test={"clean": "yes", "run": ASK})
    app.run()
    assert "answer 1\n" in app.log
    wheel = unpacked(app, tmp)
    assert sorted(path.name for path in wheel.glob("own.libs/*")) == [
        "libcufft.so.11", "libnvJitLink.so.12", "libnvrtc-builtins.so.12.6", "libnvrtc.so.12"]
    licences = wheel.glob("*.dist-info/licenses/bundled/*/LICENSE")
    assert sorted(path.read_text() for path in licences) == ["cuda_nvrtc", "libcufft", "libnvjitlink"]


@pytest.mark.parametrize("name, soname, bundle, folder", [
    ("nvfatbin", "libnvfatbin.so.12", "", "nvidia/nvfatbin/lib"), ("cufile", "libcufile.so.0", "cufile", None),
    ("nvfatbin", "libnvvm.so.4", "", None)])
def test_nvidias_libraries_are_left_to_its_wheels_or_copied_unchanged(project, site, tmp, name, soname, bundle, folder):
    library = shared_library(tmp, soname, "int answer(void) { return 7; }")
    site.add_mock_toolkit()
    site.add_component("12.6.3", f"lib{name}", "12.6.85", {f"lib/{soname}": library})
    app = project(build=None, nvidia=site, cuda={**NVRTC, "libraries": name}, wheel={"bundle": bundle},
                  files=extension(f'libraries=[":{soname}"], {TOOLKIT}', "int answer(void);",
                                  "return PyLong_FromLong(answer());"))
    said = app.run()
    wheel = unpacked(app, tmp)
    assert {path.name: path.read_bytes() for path in wheel.glob("own.libs/*")} == ({} if folder else {soname: library})
    if folder:
        [module] = wheel.rglob("*.so")
        assert f"nvidia-{name}-cu12" in said and f"$ORIGIN/../{folder}".encode() in module.read_bytes()


def test_pythons_own_openssl_is_bundled_only_when_named_and_then_with_its_licence(project, tmp):
    app = project(build=None, wheel={}, host={"python": "3.12"}, files=extension(
        'libraries=[":libcrypto.so.3"]', "int OPENSSL_version_major(void);",
        "return PyLong_FromLong(OPENSSL_version_major());"), test={"clean": "yes", "run": ASK})
    said = app.run(status=1)
    assert "would bundle libcrypto.so.3, of a package that the recipe does not name" in said
    assert "Name its package in 'packages'" in said

    app.edit("python = 3.12", "python = 3.12\npackages = openssl")
    app.run()
    assert "answer 3\n" in app.log
    licences = unpacked(app, tmp) / "own-1.0.dist-info/licenses/bundled"
    assert "Apache License" in (licences / "openssl/LICENSE.txt").read_text()
    assert "is from openssl 3." in (licences / "NOTICE").read_text()


def test_the_builds_own_libraries_are_found_and_keep_their_licences(project, tmp):
    files = extension('libraries=["inner", "outer"], library_dirs=["own", "/out/lib"], extra_compile_args=["-fopenmp"],'
                      'extra_link_args=["-fopenmp"]', "int inner(), outer(), omp_get_num_procs();",
                      "return PyLong_FromLong(inner() + outer() + !omp_get_num_procs());")
    app = project(wheel={"command": """
        python setup.py -q bdist_wheel -d /tmp/plain; cd /tmp/plain; python -m wheel unpack *.whl
        mkdir -p own-1.0/own-1.0.data/scripts; cp /build/src/tool own-1.0/own-1.0.data/scripts
        mkdir $WHEEL_DIR; python -m wheel pack -d $WHEEL_DIR own-1.0"""}, build="""
        mkdir /out/lib
        echo 'int inner() { return 40; }' | gcc -shared -fPIC -xc - -o own/libinner.so
        echo 'int outer() { return 2; }' | gcc -shared -fPIC -xc - -o /out/lib/libouter.so
        echo 'int inner(); int main() { return inner() - 40; }' | gcc -xc - -Lown -linner -o tool""",
        files=files | {"COPYING": "Ours."}, test={"clean": "yes", "run": ASK + "; tool"})
    app.run()
    assert "answer 42\n" in app.log
    wheel = unpacked(app, tmp)
    assert sorted(path.name.split("-")[0] for path in wheel.glob("own.libs/*")) == ["libgomp", "libouter"]
    licences = wheel / "own-1.0.dist-info/licenses/bundled"
    assert (licences / "libouter/COPYING").read_text() == "Ours."
    assert any("GCC RUNTIME LIBRARY EXCEPTION" in path.read_text() for path in licences.glob("libgomp/*"))
