"""No search path of an output leads into the box, and the test still gets the libraries that it led to."""
import json
import re
import shutil
import zipfile

import pytest

from harness.archives import tar
from harness.driver import mock_driver
from harness.project import output_of, write_files

EMPTY = {"main.c": "int main(void) { return 0; }"}
WHICH = {"which.c": "const char *which(void) { return WHERE; }",
         "main.c": "#include <stdio.h>\nconst char *which(void); int main(void) { puts(which()); }",
         "open.c": "#include <dlfcn.h>\nint main(int n, char **words) { return !dlopen(words[1], RTLD_NOW); }"}
MODES = ["namespaces", "paths"]


def dynamic(path, tags="RPATH|RUNPATH"):
    return re.findall(rf"\((?:{tags})\).*\[(.*)\]", output_of("readelf", "-d", path))


@pytest.mark.parametrize("mode", MODES)
def test_each_folder_of_the_box_leaves_the_rpath_and_no_string_stays(project, mode):
    boxs = ["$CUDA_HOME/lib64", "/usr/local/cuda-12.6/lib64", "/usr/local/cuda-9.0/lib64", "/opt/cudabox/compiler/lib",
            "/opt/cudabox/use/other/lib", "/build/src", "/tmp/stage/lib", "$HOME/lib", "/usr/lib64"]
    app = project(cuda={"version": "12.6", "arch": "none"}, files=EMPTY, env={"CUDABOX_CUDA_PATHS": "/opt/cuda"},
                  build=f"""link() {{ gcc main.c -Wl,--no-as-needed -L$CUDA_HOME/lib64 -lcudart "$@"; }}
        link -o /out/none -Wl,-rpath,{':'.join(boxs)}:/opt/cuda/lib64
        link -o /out/some -Wl,--enable-new-dtags,-rpath,/opt/site:{boxs[0]}:/out/plugins:'$ORIGIN/x':/usr/lib64/mine
        link -o /out/longer -Wl,-rpath,/out; ln /out/none /out/twin""", test="/out/none; /out/some")
    assert "of the box" not in app.run("--isolation", mode)
    assert dynamic(app.out / "none") == [] and dynamic(app.out / "longer") == ["$ORIGIN"]
    assert dynamic(app.out / "some", "RUNPATH")[0].startswith("/opt/site:$ORIGIN/plugins:$ORIGIN/x")
    assert dynamic(app.out / "some")[0].endswith(":/usr/lib64/mine") == (mode == "namespaces")
    for path in app.out.iterdir():
        assert not re.search(rb"/(opt/cuda|usr/local|build|out|tmp|home|layers)\b", path.read_bytes())
        assert output_of("sh", "-c", 'readelf -a "$0" 2>&1 >/dev/null', path) == ""
    assert (app.out / "none").samefile(app.out / "twin") and (app.out / "none").stat().st_mode & 0o777 == 0o755
    assert app.manifest["audit"]["some"]["box_rpath"] == ["/usr/local/cuda/lib64"]
    assert app.manifest["loads"]["libcudart.so.12"]["kind"] == "library"


def test_a_name_that_shares_the_end_of_the_rpath_stays_and_an_old_rpath_is_erased(project):
    app = project(files={"lib.c": "int lib(void) { return 0; }",
                         "main.c": "int lib(void); int main() { return lib(); }"}, build="""
        gcc -shared -fPIC lib.c -Wl,-rpath,/opt/cudabox/packages/lib -o /out/libl.so
        test $(readelf -p .dynstr /out/libl.so | grep -c ' lib$') = 0
        gcc main.c -L/out -ll -Wl,-rpath,/opt/a:/opt/cudabox/packages/lib64 -o /out/main
        gcc -shared -fPIC lib.c -Wl,-rpath,/opt/a:/opt/cudabox/packages/x -o shortened.so
        sed 's|/opt/a:|/opt/a\\x00|' shortened.so >/out/shortened.so""")
    app.run()
    output_of(app.out / "main")
    assert dynamic(app.out / "shortened.so") == ["/opt/a"]
    assert not any(b"cudabox" in path.read_bytes() for path in app.out.iterdir())
    assert app.json("verify", app.cell)["verdict"] == "identical"


@pytest.fixture
def wheel_with_libraries(project, tmp):
    """Makes a project whose pip layer has a libwhich.so in each of two folders, and a libz.so.1 in one."""
    maker = project("maker", files=WHICH, build="""for to in a b; do mkdir -p /out/libs/$to
        so() { gcc -shared -fPIC -DWHERE=\\"$to\\" which.c -o /out/libs/$to/"$@"; }
        so libwhich.so -Wl,-soname,libwhich.so; so libplugin-$to.so; done
        so libz.so.1 -Wl,-soname,libz.so.1,--no-as-needed -lm""")
    maker.run()
    (tmp / "index").mkdir()
    with zipfile.ZipFile(tmp / "index/libs-1-py3-none-any.whl", "w") as wheel:
        for path in maker.out.rglob("*.so*"):
            wheel.write(path, path.relative_to(maker.out))
        wheel.writestr("libs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: libs\nVersion: 1\n")
        wheel.writestr("libs-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("libs-1.dist-info/RECORD", "")

    def create(build, test):
        return project(files=WHICH, host={"python": "3.12", "pip": "libs", "pip_index": tmp / "index"},
                       build="L=$CUDABOX_WHEELS/libs\n" + build, test=test)
    return create


@pytest.mark.parametrize("mode", MODES)
def test_the_test_and_the_audit_get_the_library_that_the_rpath_chose(wheel_with_libraries, mode):
    """In paths mode the box's own programs need LD_LIBRARY_PATH, so a test cannot replace it."""
    app = wheel_with_libraries("""
        gcc main.c $L/b/libwhich.so -Wl,-rpath,$L/b:$L/a -o /out/main
        gcc main.c $L/b/libz.so.1 -Wl,-rpath,$L/b -o /out/rival
        gcc main.c $L/a/libplugin-a.so -o /out/by-path
        gcc open.c -ldl -Wl,-rpath,$L/b -o /out/open""", test=f"""
        {'export LD_LIBRARY_PATH=/out' if mode == 'namespaces' else ''}
        test "$(/out/main) $(/out/rival) $(/out/by-path)" = 'b b a'; /out/open libplugin-b.so""")
    said = app.run("--isolation", mode)
    assert "of the box" not in said and "neither among" not in said
    assert not any(dynamic(path) or b"site-packages" in path.read_bytes() for path in app.out.iterdir())
    assert "libplugin-a.so" in dynamic(app.out / "by-path", "NEEDED")
    libs = "/opt/cudabox/pip/lib/python3.12/site-packages/libs"
    assert app.manifest["audit"]["main"]["box_rpath"] == [f"{libs}/b", f"{libs}/a"]
    assert "libm.so.6" in app.manifest["loads"]["libz.so.1"]["needs"], "Python's own libz does not need that"
    app.edit("[test]", "[test]\nclean = yes\npip = libs")
    assert "reused" in app.run("--isolation", mode) and app.record["test"] == "passed"


def test_a_clean_test_opens_a_library_in_a_subfolder_of_a_package_and_still_has_the_driver(project, tmp):
    app = project(host={"python": "3.12"}, files=WHICH,
                  build="gcc open.c -ldl -Wl,-rpath,$(echo /opt/cudabox/packages/lib/itcl[0-9]*) -o /out/open",
                  test={"clean": "yes", "gpu": "yes", "run": """env -i /out/open libcuda.so.1
                        env -i /out/open $(basename /opt/cudabox/packages/lib/itcl[0-9]*/libitcl*.so)"""})
    app.run(env=mock_driver(tmp / "driver"))
    assert dynamic(app.out / "open") == [] and app.record["test"] == "passed"


def test_rpaths_that_tell_libraries_of_one_name_apart_stay_and_are_named(wheel_with_libraries):
    app = wheel_with_libraries(
        "for to in a b; do gcc main.c $L/$to/libwhich.so -Wl,-rpath,/build:$L/$to -o /out/$to; done",
        test='test "$(/out/a) $(/out/b)" = "a b"')
    assert re.search(r"a folder of the box.*\n +a: /opt/cudabox/pip/.*/a\n +b: /opt/cudabox/pip/.*/b\n", app.run())
    assert dynamic(app.out / "a") == ["/opt/cudabox/pip/lib/python3.12/site-packages/libs/a"]


def test_a_library_in_the_source_serves_the_test_and_is_said_to_be_missing(project):
    maker = project("maker", files=WHICH, build="gcc -shared -fPIC -DWHERE='\"vendor\"' which.c -o /out/libwhich.so")
    maker.run()
    app = project(files=WHICH | {"vendor/libwhich.so": (maker.out / "libwhich.so").read_bytes()},
                  build="gcc main.c -Lvendor -lwhich -Wl,-rpath,$PWD/vendor -o /out/main",
                  test={"clean": "yes", "run": "test $(/out/main) = vendor"})
    app.shell("true")
    app.own_store()
    app.as_ordinary_user()
    assert "needs libwhich.so, which is neither among the outputs nor in the box" in app.run()
    assert dynamic(app.out / "main") == []


def test_a_plugin_that_was_opened_in_the_build_tree_is_opened_where_it_is_installed(project, tmp):
    app = project(files=WHICH, build="""mkdir p /out/{bin,plugins}; gcc -shared -fPIC -DWHERE=0 which.c -o p/libp.so
        gcc open.c -ldl -Wl,-rpath,$PWD/p -o /out/bin/open; cp p/libp.so /out/plugins""")
    app.run()
    output_of(shutil.copytree(app.out, tmp / "moved") / "bin/open", "libp.so")


def test_files_that_must_not_change_are_named_with_their_rpath(project):
    app = project(files=EMPTY, build="""gcc main.c -Wl,-rpath,/opt/cudabox/packages/lib -o main
        for name in summed appended packed; do cp main /out/$name; done; cd /out
        sha256sum summed >sums; printf payload >>appended; tar cf p.tar packed; rm packed""")
    said = app.run()
    assert "appended, p.tar/packed, summed: /opt/cudabox/packages/lib" in said
    assert "stay in summed, since a change would make a checksum" in said and "stay in appended, since" in said
    output_of("sha256sum", "-c", "sums", cwd=app.out)
    assert "summed has the RPATH /opt/cudabox/packages/lib" in app.cudabox("audit", app.out / "summed").stderr


def test_a_wheel_keeps_no_rpath_or_shebang_of_the_box_and_the_rest_is_named(project):
    app = project(host={"python": "3.12"}, wheel={}, build=None, files={
        "e.c": "int lib(void) { return 0; }", "p/__init__.py": "", "setup.py": """if True:
        import pathlib, sys
        from setuptools import Extension, setup
        pathlib.Path("p/tool.py").write_text(f"#!{sys.executable}\\nprint(1)\\n")
        pathlib.Path("p/where.py").write_text(f"PREFIX = '{sys.prefix}'\\n")
        setup(name="p", version="1", packages=["p"], ext_modules=[
            Extension("p.libe", ["e.c"], runtime_library_dirs=["/usr/local/cuda/lib64", "/opt/cudabox/packages/lib"])])
        """})
    app.edit("[wheel]", "[wheel]\nimport = p")
    said = app.run()
    [wheel] = app.out.iterdir()
    with zipfile.ZipFile(wheel) as archive:
        box_path = re.compile(rb"/usr/local/cuda|/opt/cudabox/packages(/lib\0|/bin|')")
        assert [name for name in archive.namelist() if box_path.search(archive.read(name))] == ["p/where.py"]
        assert archive.read("p/tool.py") == b"#!/usr/bin/env python3\nprint(1)\n"
    assert app.manifest["box_paths"] == {f"{wheel.name}/p/where.py": ["/opt/cudabox/packages"]}
    assert "p/where.py: /opt/cudabox/packages" in said

    # For a manifest of an earlier release, the wheel is left as it was then.
    write_files(app.dir, {"cudabox-out/old.json": json.dumps({**app.manifest, "format": 2})})
    app.cudabox("verify", "cudabox-out/old.json", status=1)
    with zipfile.ZipFile(next(app.dir.glob("cudabox-out/verify-*/rebuilt/*.whl"))) as archive:
        assert sum(bool(box_path.search(archive.read(name))) for name in archive.namelist()) == 3


def test_a_fetched_file_is_the_projects_own_text_too(project, tmp):
    write_files(tmp, {"a.tar.xz": tar({"a/find.sh": "ls /opt/cudabox/tools\n"})})
    app = project(project={"source": tmp / "a.tar.xz"}, build="cp find.sh /out; sed s/ls/cd/ find.sh >/out/made.sh")
    app.run()
    assert list(app.manifest["box_paths"]) == ["made.sh"]
