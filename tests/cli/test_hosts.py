"""Hosts that forbid some namespaces or all: `doctor`, the fallbacks, and --isolation paths."""
import errno
import os
import signal
import subprocess
import uuid

import pytest

from harness.driver import mock_driver
from harness.hosts import host_with
from harness.paths import BINARY, tool
from harness.processes import processes_with
from harness.project import PROGRAM, output_of, wait_until, write_files

PATHS = ("--isolation", "paths")


def checks(app, **options):
    return {check["check"]: (check["state"], check["text"]) for check in app.json("doctor", **options)}


def test_doctor_on_a_good_host_contacts_nothing(project, serve, tmp):
    server = serve(tmp)
    app = project(nvidia=server.url.replace("//", "//me:hunter2@"), seed=False)
    found = checks(app, env=mock_driver(tmp / "driver"))
    assert [found[step][0] for step in ("namespaces", "/proc", "mounts", "seccomp")] == ["ok"] * 4
    assert found["GPU"] == ("ok", "Mock (sm_80), driver 550.54.14 for CUDA 12.4")
    assert " free on " in found["store"][1] and found["nvidia"][1] == server.url
    assert not server.requests


@pytest.mark.parametrize("command, step, cure", [
    (host_with("no user"), "namespaces", "sysctl -w user.max_user_namespaces=15000"),
    ([tool("without"), str(errno.EPERM), "mount", BINARY], "root", "--security-opt seccomp="),
], ids=["sysctl", "container"])
def test_doctor_names_the_step_that_fails_and_run_gives_the_same_cure(project, command, step, cure):
    app = project()
    app.shell("true")
    app.command = command
    state, text = checks(app, status=3)[step]
    assert state == "FAILS" and cure in text and "--isolation paths" in text
    assert text.split("\n", 1)[1] in app.run(status=3)


def test_doctor_sees_a_store_from_which_nothing_can_run(project, tmp):
    app = project(seed=False)
    app.env["CUDABOX_STORE"] = tmp / "config"
    (tmp / "config").mkdir()
    app.command = host_with(f"mount -t tmpfs -o noexec,size=9m small {tmp}/config")
    state, text = checks(app, status=3)["store"]
    assert state == "FAILS" and "tmpfs" in text and "noexec" in text and "store gc" in text


def test_the_apparmor_profile_names_this_program(project):
    text = project(seed=False).cudabox("doctor", "--apparmor").stdout
    assert f'profile cudabox "{BINARY}" flags=(unconfined) {{\n  userns,' in text


@pytest.mark.parametrize("host, isolation", [
    ("no net", {"network": "seccomp", "processes": "namespace"}),
    ("no pid", {"network": "namespace", "processes": "shared"}),
    ("masked /proc", {"network": "namespace", "processes": "shared"})])
def test_a_host_that_lacks_one_namespace_still_gets_a_box(project, serve, tmp, host, isolation):
    server = serve(tmp)
    app = project(files={"a.c": "int main() {}"}, build=f"""gcc -o /out/a a.c
        if (: </dev/tcp/127.0.0.1/{server.server_port}) || ls /proc/*/root{tmp}; then false; fi
        if grep -s of-the-host /proc/[0-9]*/environ; then false; fi""")
    app.command = host_with(host)
    app.run(env={"TOKEN": "of-the-host"})
    assert app.record["isolation"] == {**isolation, "files": "namespace"} and not server.requests
    assert "note" in [state for state, text in checks(app).values() if "namespace" in text]


@pytest.mark.parametrize("host, options", [("no pid", ()), ("no user", PATHS)])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_without_a_pid_namespace_no_process_outlives_cudabox(project, host, options, ending):
    mark = f"sleeper-{uuid.uuid4()}"
    app = project(build=f"trap '' TERM; ((exec -a {mark} bash -c 'sleep 999; :') &); sleep 999")
    app.command = host_with(host)
    with app.start("run", *options) as process:
        wait_until(lambda: processes_with(mark) or process.poll() is not None, "the build")
        process.send_signal(ending)
        assert process.wait() == -ending
    wait_until(lambda: not processes_with(mark), "the box to end")


def test_paths_builds_with_the_pinned_toolchain_where_there_are_no_namespaces(project, serve, tmp):
    server = serve(tmp)
    app = project("a pp", cuda={"version": "12.6", "arch": "80"}, test="/out/bin/a", files={
        "a.cu": "#include <iostream>\nstatic_assert(__GLIBC_MINOR__ == 17 && __GNUC__ == 13);\n"
                + PROGRAM,
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a CXX CUDA)\n"
                          "add_executable(a a.cu)\ninstall(TARGETS a)\n"},
        host={"glibc": "2.17", "tools": "cmake, ninja"}, build=f"""
        cmake -B build -G Ninja; cmake --build build; cmake --install build --prefix /out
        nvcc -c -o /out/a.o -I/usr/local/cuda/include /build/src/a.cu
        if (: </dev/tcp/127.0.0.1/{server.server_port}); then false; fi""")
    app.command = host_with("no user")
    assert "--isolation paths" in app.run(status=3)
    app.run(*PATHS)
    assert output_of(app.out / "bin/a") == "12.6\n" and not server.requests
    assert app.manifest["isolation"] == "paths" and app.record["isolation"]["network"] == "seccomp"
    assert app.manifest["audit"]["a.o"]["device"]["sets"] == ["sm_80"]
    assert "up to date" in app.run(env={"CUDABOX_ISOLATION": "paths"})
    assert app.shell("echo $CUDA_HOME", *PATHS).startswith(app.env["CUDABOX_STORE"])


def test_paths_hides_the_hosts_headers_where_there_is_landlock(project, tmp):
    write_files(tmp, {"secret": "x"})
    app = project(build=f"cat {'../' * 40}{tmp}/secret /usr/include/stdio.h || true")
    app.run(*PATHS)
    hidden = app.record["isolation"]["files"] == "landlock"
    assert app.log.count("Permission denied") == (2 if hidden else 0)

    app.command = [tool("without"), str(errno.ENOSYS), "444,445,446", BINARY]
    app.run("--force", *PATHS)
    assert app.record["isolation"]["files"] == "shared"


def test_paths_refuses_a_work_folder_that_commands_would_misread(project, tmp):
    assert "set CUDABOX_WORK" in project().run(*PATHS, status=2, env={"CUDABOX_WORK": tmp / "a b"})


def test_a_store_that_may_only_be_read_is_shared(project, tmp):
    app = project(files={"a.c": "int main() {}"}, build="gcc -o /out/a a.c")
    app.run()
    expected = app.manifest
    shared = app.own_store(borrow=("layers", "trees"))
    app.edit("gcc 13", "gcc 13\ncxx_runtime = baseline")
    home = app.as_ordinary_user()
    subprocess.run(["chmod", "-R", "a-w", shared], check=True)
    before = sorted(shared.iterdir())
    app.run("--offline", "--force", env={"XDG_CACHE_HOME": None})
    assert app.manifest["outputs"] == expected["outputs"] and sorted(shared.iterdir()) == before
    assert not os.listdir(home / ".cache/cudabox/layers")
