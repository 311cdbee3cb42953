"""`exec` and `env`: outputs run on the host, with their pinned libraries."""
import os
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

from harness.hosts import NO_LOCKS_OR_LINKS, OLD_KERNEL, on_host
from harness.pinned import LMOD, PINNED, Pinned, make_libraries, report
from harness.project import output_of, write_files

MAIN = {"a.c": "int main() { return 0; }"}
SHOW = 'echo "$PATH $LD_LIBRARY_PATH"'
NEEDS_LMOD = pytest.mark.skipif(not os.path.exists(LMOD), reason="it needs Lmod")
MODULE = f'module() {{ eval "$({LMOD} sh "$@")"; }}; export MODULEPATH=$HOME/modules\n'


@pytest.fixture
def app(tmp, site, serve, request):
    return Pinned(tmp, site, serve(site.dir), getattr(request, "param", "app"))


def test_outputs_get_exactly_their_libraries_and_a_run_says_so(app, tmp):
    assert "to run     cudabox exec -- app\n" in app.said and "lacks libdeep.so.1, libopened.so.1" in app.said
    assert "cannot run on this host" not in app.said
    assert subprocess.run(app.out / "bin/app", capture_output=True).returncode == 127
    assert app.exec("app") == report("1")
    [links] = app.exec("printenv", "LD_LIBRARY_PATH").strip().split(":")
    assert set(os.listdir(links)) == PINNED | {"plugins", "parts"}
    assert set(app.json("env")["libraries"]) == PINNED

    make_libraries(tmp / "host", "other")
    host = {"LD_LIBRARY_PATH": tmp / "host/lib"}
    assert output_of(app.out / "bin/app", env=host) == report("other")
    assert app.exec("app", env=host) == report("1")
    assert app.exec("printenv", "LD_LIBRARY_PATH", env=host) == f"{links}:{tmp}/host/lib\n"
    [cell] = app.json("run", env=host)["cells"]
    assert cell["result"] == "up to date" and cell["exec"]["command"] == "cudabox exec -- app"
    assert "would load its own libdeep.so.1" in cell["exec"]["reason"]


def test_the_command_takes_the_place_of_cudabox(project, tmp):
    app = project(files=MAIN, build="gcc -o /out/a a.c")
    assert "cudabox exec" not in app.run()
    with app.start("exec", app.recipe, "--", "sh", "-c", "echo $$ $PWD; a; exec cat",
                   stdin=subprocess.PIPE, cwd=tmp) as process:
        assert process.stdout.readline() == f"{process.pid} {tmp}\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    app.cudabox("exec", "--", "sh", "-c", "exit 42", status=42)
    assert "absent: command not found" in app.cudabox("exec", "--", "absent", status=127).stderr
    assert "Permission denied" in app.cudabox("exec", "--", "./a.c", status=126).stderr
    assert "'cudabox exec -- a'" in app.cudabox("exec", "a", status=2).stderr

    # cudabox changes all of these for its own work.
    state = "umask; grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/$$/fd; env | grep -vE '^(_|PATH|SHLVL)='"
    env = {**app.env, "SSL_CERT_FILE": "relative.pem", "STATE": state}
    bare, through = (
        output_of("bash", "-c", f"umask 077; trap '' INT TERM PIPE; {prefix} sh -c \"$STATE\" <&-; true",
                  *app.command, env=env, cwd=app.dir) for prefix in ("", '"$0" exec --'))
    assert through == bare and "0077" in bare


def test_programs_and_libraries_are_found_wherever_they_are(project):
    app = project(files=MAIN, build="""
        mkdir -p /out/bin /out/tools/deep /out/libexec /out/lib /out/share
        for path in top tools/deep/nested libexec/hidden; do gcc -o /out/$path a.c; done
        printf '#!/bin/sh\\necho script\\n' >/out/bin/script; chmod +x /out/bin/script
        cp /out/bin/script /out/share/helper
        gcc -shared -o /out/lib/libown.so a.c""")
    app.run()
    assert app.json("env")["prepend"] == {
        "PATH": [f"{app.out}/bin", str(app.out), f"{app.out}/tools/deep"], "LD_LIBRARY_PATH": [f"{app.out}/lib"]}
    assert app.cudabox("exec", "--", "sh", "-ec", "top; nested; script").stdout == "script\n"
    # The host's programs would load this copy too.
    app.edit("libown.so a.c", "libown.so a.c; cp -L /opt/cudabox/baseline/lib/libstdc++.so.6 /out/lib")
    app.run()
    assert app.json("env")["prepend"]["LD_LIBRARY_PATH"] == []


def versioned_library(path, versions):
    script = path.with_suffix(".map")
    write_files(path.parent, {script.name: "".join(f"{version} {{ }};" for version in versions)})
    subprocess.run(["gcc", "-shared", "-nostdlib", "-o", path, "-xc", "/dev/null",
                    f"-Wl,-soname,{path.name},--version-script,{script}"], check=True)


def test_an_older_pinned_library_of_the_system_is_not_forced_on_the_hosts_programs(app, tmp):
    name = "libnuma.so.9"
    versioned_library(tmp / "pinned" / name, ["V1", "V2"])
    files = {**make_libraries(tmp / "with-numa", "2"), f"lib/{name}": (tmp / "pinned" / name).read_bytes()}
    app.move_pin("2")
    app.site.add_component("12.6.3", "libcurand", "10.3.7.2", files)
    app.edit("-ldl", f"-ldl -Wl,--no-as-needed $CUDA_HOME/lib64/{name}")
    app.run()
    host = {"LD_LIBRARY_PATH": tmp / "host"}

    def loaded_by(*command):
        said = app.cudabox("exec", "--", *command, env={**host, "LD_DEBUG": "libs"}).stderr
        return pathlib.Path(re.search(f"calling init: (.*{name})", said)[1]).parent

    for versions, is_newer in [(["V1"], False), (["V1", "V2"], False), (["V1", "V2", "V3"], True)]:
        versioned_library(tmp / "host" / name, versions)
        assert app.json("env", env=host)["newer_on_host"] == [name] * is_newer
        assert (loaded_by("sh", "-c", "app") == tmp / "host") == is_newer
        assert loaded_by("app") != tmp / "host"


def test_the_newer_cxx_runtime_is_loaded(project, tmp):
    app = project(host={"cxx_runtime": "full"}, build="g++ -fopenmp -o /out/a a.cpp", files={
        "a.cpp": "#include <sstream>\n#include <omp.h>\nint main() { std::stringstream s; omp_get_wtime(); }"})
    app.shell("mkdir old; cp -L /opt/cudabox/baseline/lib/libstdc++.so.6 old")
    old_host = {"LD_LIBRARY_PATH": shutil.move(app.dir / "old", tmp)}
    assert "has too old a libstdc++.so.6" in app.run(env=old_host)
    assert subprocess.run(app.out / "a", env=old_host, capture_output=True).returncode
    app.cudabox("exec", "--", "a", env=old_host)
    environment = app.json("env", env=old_host)
    assert "libgomp.so.1" in [*environment["libraries"], *environment["newer_on_host"]]

    defined = re.findall(r"Index: \d+ +Cnt: \d+ +Name: ([A-Z].*)",
                         output_of("readelf", "-V", environment["libraries"]["libstdc++.so.6"]))
    versioned_library(tmp / "new/libstdc++.so.6", [*defined, "GLIBCXX_3.4.99"])
    assert "libstdc++.so.6" in app.json("env", env={"LD_LIBRARY_PATH": tmp / "new"})["newer_on_host"]


def test_a_cell_that_cannot_be_run_says_why(project):
    app = project(matrix={"n": "1, 2"}, files=MAIN, build="gcc -o /out/a${n} a.c")

    def said(*options, status=2):
        return app.cudabox("exec", *options, "--", "a1", status=status).stderr

    one, elsewhere = ("--only", "*n1"), ("-o", "../else where")
    assert "choose one with --only:\n  gcc13-glibc2.28-n1\n  gcc13-glibc2.28-n2" in said()
    assert "'cudabox run --only gcc13-glibc2.28-n1' builds it" in said(*one)
    app.run(*one, *elsewhere)
    assert "has not been built" in said(*one) and said(*one, *elsewhere, status=0) == ""
    app.run(*one, "--set", "A=1")
    app.edit("[build]", "[test]\nrun = false\n[build]")
    assert said(*one, status=0) == ""
    app.run(*one, status=1)
    assert "the test of cudabox-out/gcc13-glibc2.28-n1 failed" in said(*one, status=0)
    app.edit("run = false", "run = true")
    app.run(*one)

    app.edit("gcc -o", "false; gcc -o")
    assert "recipe.ini has changed since" in said(*one, status=0)
    assert app.cudabox("exec", *one, "--", "a1", env={"SLURM_PROCID": "1"}).stderr == ""
    shutil.copy(app.recipe, app.dir / "other.ini")
    assert f"holds the outputs of {app.recipe}" in said("other.ini", *one)
    app.run(*one, status=1)
    previous = re.search(r"(?s)failed; see .*build.log.*give (\S+) in place", said(*one))[1]
    assert said(previous, status=0) == ""


def test_a_wheel_is_left_to_pip(project):
    app = project(build=None, wheel={}, files={
        "own.py": "", "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n'
        'build-backend = "setuptools.build_meta"\n[project]\nname = "own"\nversion = "1"\n'})
    assert "cudabox exec" not in app.run()
    assert f"pip install {app.out}/*.whl" in app.cudabox("env", status=2).stderr


def test_a_matrix_names_the_cell_in_its_command(app):
    app.edit("[build]", "[matrix]\nn = 1, 2\n[build]")
    command = re.search(r"2 cells need 'cudabox exec'.*\n +cudabox (.*)", app.run("-o", "../o ut"))[1]
    assert app.script(f'"$0" {command}') == report("1")


@pytest.mark.parametrize("app", ["it's a $HOME [é] `x`"], indirect=True)
@NEEDS_LMOD
def test_shells_and_lmod_get_what_exec_gives(app):
    expected = app.exec("sh", "-c", SHOW)
    assert "::" not in expected and not expected.endswith(":\n")
    for shell in ("sh", "bash", "zsh"):
        twice = f'eval "$("$0" env)"; eval "$("$0" env)"; {SHOW}; app; "$0" exec -- sh -c \'{SHOW}\''
        assert app.script(twice, shell) == expected + report("1") + expected
    assert app.script('eval "$("$0" env)"; printenv LD_LIBRARY_PATH', LD_LIBRARY_PATH="/mine").endswith(":/mine\n")
    assert app.script(MODULE + f"""
        mkdir $MODULEPATH; "$0" env --modulefile >$MODULEPATH/app
        module load app; {SHOW}; app; module unload app; echo "$PATH ${{LD_LIBRARY_PATH-}}"
        """) == expected + report("1") + "/usr/bin:/bin \n"

    for name, command, message in [("a:b", ["exec", "--", "app"], "PATH cannot name"),
                                   ('a"b', ["env", "--modulefile"], "a module cannot name")]:
        app.dir = app.dir.rename(app.dir.with_name(name))
        assert message in app.cudabox(*command, status=2).stderr


@NEEDS_LMOD
def test_a_loaded_module_outlasts_gc_and_follows_a_rebuild(app):
    app.script('mkdir $HOME/modules; "$0" env --modulefile >$HOME/modules/app')
    loaded = dict(zip(["PATH", "LD_LIBRARY_PATH"], app.script(f"{MODULE} module load app; {SHOW}").split()))
    [held] = app.collect()["held"]
    assert (held["folder"], held["by"]) == (str(app.cell), "env")
    assert "named by 'env'" in app.cudabox("store", "info").stdout
    assert not app.json("store", "check")["damaged"]
    assert app.script("app", **loaded) == report("1")

    app.move_pin("2")
    assert "note" not in app.run()
    app.collect()
    assert len(list(app.store.glob("layers/cuda-*"))) == 1
    assert app.script("app", **loaded) == app.script(MODULE + "module load app; app") == report("2")

    shutil.rmtree(app.dir / "cudabox-out")
    assert not app.collect()["held"] and not app.has_toolkit()
    assert "Its build is gone" in " ".join(app.script(MODULE + "module load app 2>&1 || true").split())
    app.move_pin("3")
    app.run()
    assert app.script("app", **loaded) == report("3")

    app.edit("/out/bin/app", "/out/app")
    assert "lacks a folder" in app.run()
    assert "for another build" in " ".join(app.script(MODULE + "module load app 2>&1 || true").split())


def test_gc_spares_the_libraries_of_a_running_program_even_after_a_rebuild(app):
    with app.start("exec", "--", "sh", "-c", "echo; read go; app", stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        app.move_pin("2")
        app.run()
        assert [held["by"] for held in app.collect()["held"]] == ["exec"]
        assert process.communicate("go\n")[0] == report("1")
    assert not app.collect()["held"] and not app.has_toolkit()
    assert not os.listdir(app.store / "runtimes")


def test_gc_gives_a_program_on_another_host_two_weeks(app):
    app.exec("app")
    [mark] = app.store.glob("runtimes/*/*.ran-on-*")
    mark = mark.rename(mark.with_name(mark.name.split(".")[0] + ".ran-on-node7"))
    assert "'exec' on node7" in app.cudabox("store", "gc", "--max-size", "0").stderr and app.has_toolkit()
    os.utime(mark, (0, mark.stat().st_mtime - 15 * 24 * 3600))
    write_files(app.store, {"runtimes/0123456789abcdef/mine": ""})
    app.collect()
    assert not app.has_toolkit() and os.listdir(app.store / "runtimes") == ["0123456789abcdef"]


def test_lost_libraries_come_back_once_for_many_ranks_without_the_lock_or_namespaces(app):
    app.collect()
    assert not app.has_toolkit()
    assert "cudabox exec -- app" in app.run("--offline")
    assert "libcurand" in app.cudabox("exec", "--offline", "--", "app", status=3).stderr
    app.lock.unlink()
    subprocess.run(["chmod", "-R", "a-w", app.dir], check=True)
    app.server.requests.clear()
    app.command = [*on_host("no user"), "setpriv", "--bounding-set=-all", *app.command]
    ranks = [app.start("exec", "--", "app") for _ in range(64)]
    assert [rank.communicate()[0] for rank in ranks] == [report("1")] * 64
    assert app.server.requests and len(app.server.requests) == len({path for path, _ in app.server.requests})


def test_it_works_on_an_old_kernel_without_locks_and_then_on_a_read_only_store(app, tmp):
    shutil.rmtree(app.store / "runtimes")
    plain = app.command
    app.command = [shutil.copy(OLD_KERNEL[0], tmp), *OLD_KERNEL[1:], tmp / "without", *NO_LOCKS_OR_LINKS[1:], *plain]
    ranks = [app.start("exec", "--", "app") for _ in range(16)]
    assert [rank.communicate() for rank in ranks] == [(report("1"), "")] * 16
    app.command = plain
    subprocess.run(["chmod", "-R", "a-w", app.store], check=True)
    assert app.exec("app") == report("1")


def test_a_build_of_paths_mode_runs_from_a_copy_of_its_folder(project, tmp):
    app = project(files={"a.c": "#include <omp.h>\nint main() { return !omp_get_max_threads(); }"},
                  build="gcc -fopenmp -o $CUDABOX_OUT/a a.c")
    app.run("--isolation", "paths")
    copy = shutil.copytree(app.cell, tmp / "copy")
    shutil.rmtree(app.dir)
    app.dir = tmp
    app.cudabox("exec", copy, "--", "a")
    environment = app.json("env", copy)
    assert [*environment["libraries"], *environment["newer_on_host"]] == ["libgomp.so.1"]
