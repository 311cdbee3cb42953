"""What a build can and cannot reach, seen from inside."""
import errno
import os
import signal
import uuid

import pytest

from harness.hosts import OLD_KERNEL, host_with
from harness.paths import BINARY
from harness.processes import processes_with
from harness.project import wait_until, write_files


@pytest.fixture(params=["as the caller", "as an ordinary user"])
def box(request, project):
    def create(**arguments):
        app = project(**arguments)
        if request.param == "as an ordinary user":
            app.own_store()
            app.as_ordinary_user()
        return app
    return create


def test_no_file_of_the_host_is_there(box, tmp):
    write_files(tmp, {"secret": ""})
    listing = box().shell(f"""
        for path in {tmp}/secret /proc/1/root{tmp}/secret /proc/1/cwd/../..{tmp} /root \\
            /usr/local/cuda /usr/lib/x86_64-linux-gnu /etc/debian_version; do
            if [ -e $path ]; then echo FOUND $path; fi
        done
        if command -v nvcc; then echo FOUND nvcc; fi
        ls / /home /tmp; grep -o '/[^ ]*$' /proc/self/maps | sort -u""").split()
    assert "FOUND" not in listing
    assert listing[:19] == ["/:", "bin", "build", "dev", "etc", "home", "lib", "lib64", "opt",
                            "out", "proc", "run", "sbin", "sys", "tmp", "usr", "var", "/home:", "builder"]
    assert all(path.startswith("/opt/cudabox/") for path in listing[20:]), listing


def test_the_hosts_cuda_stays_out_even_when_the_environment_points_at_it(project, tmp):
    write_files(tmp, {"cuda/bin/nvcc": "#!/bin/sh\necho release 99.9\n"})
    (tmp / "cuda/bin/nvcc").chmod(0o755)
    app = project(cuda="12.6")
    said = app.shell("nvcc --version; echo $CUDA_HOME; ls /usr/local; cat $CUDA_HOME/version.txt",
                     env={"PATH": f"{tmp}/cuda/bin:{os.environ['PATH']}", "CUDA_HOME": tmp / "cuda",
                          "NVCC_PREPEND_FLAGS": "--no-such-flag"})
    assert "release 12.6," in said
    assert said.endswith("/usr/local/cuda\ncuda\ncuda-12.6\nCUDA Version 12.6.85\n")


def test_no_variable_or_descriptor_is_inherited(box, tmp):
    with open(tmp / "open", "w") as file:
        said = box().shell("env; cat /proc/[0-9]*/environ 2>/dev/null || true; ls /proc/self/fd",
                           env={"TOKEN": "of-the-host"}, pass_fds=[file.fileno()])
    assert "of-the-host" not in said and "HOME=/home/builder" in said
    assert said.split("\0")[-1].split()[-4:] == ["0", "1", "2", "3"]


def test_the_hosts_loopback_is_out_of_reach(box, serve, tmp):
    server = serve(tmp)
    said = box().shell(f"(: </dev/tcp/127.0.0.1/{server.server_port}) 2>&1 || cat /proc/net/dev")
    assert "Connection refused" in said and "eth" not in said and not server.requests


def test_only_the_build_folders_can_be_written(box):
    said = box().shell("""
        for dir in / /usr/bin /etc /var /dev /usr/include /opt/cudabox/* /build/src /out /tmp ~; do
            if touch $dir/.probe 2>/dev/null; then echo $dir; fi
        done
        chmod u+w /opt/cudabox/base/bin/make 2>/dev/null || echo >>/usr/bin/make || echo refused""")
    assert said.split() == ["/build/src", "/out", "/tmp", "/home/builder", "refused"]


def test_the_builder_is_the_same_for_everyone(box):
    said = box().shell("id; uname -n; umask; grep -E 'CapEff|CapBnd|NoNewPrivs|Seccomp:' "
                       "/proc/self/status; date +%Z", umask=0o077, env={"TZ": "Asia/Tokyo"})
    assert said.split() == [
        "uid=1000(builder)", "gid=1000(builder)", said.split()[2], "cudabox", "0022",
        "CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2", "UTC"]


def test_the_filter_denies_what_could_undo_the_box(project):
    app = project(copy="calls")
    assert app.shell("gcc -o /tmp/calls calls.c && /tmp/calls").splitlines() == [
        f"unshare {errno.EPERM}", f"mount {errno.EPERM}", f"keyctl {errno.EPERM}",
        f"tiocsti {errno.EPERM}", f"io_uring {errno.ENOSYS}", f"clone3 {errno.ENOSYS}",
        f"vsock {errno.EAFNOSUPPORT}", "inet 0", "memfd 0"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_cudabox(project, ending):
    mark = f"sleeper-{uuid.uuid4()}"
    app = project(build=f"""
        trap '' INT TERM HUP
        printf '#include <unistd.h>\\nint main() {{ daemon(0, 0); pause(); }}' | gcc -xc -o /tmp/d -
        (exec -a {mark} /tmp/d)
        exec -a {mark} /usr/bin/bash -c 'while :; do sleep 1; done'""")
    store = app.own_store()
    with app.start("run") as process:
        wait_until(lambda: len(processes_with(mark)) >= 2, "the build to start")
        process.send_signal(ending)
        assert process.wait() == -ending
    wait_until(lambda: not processes_with(mark), "the box to end")
    app.edit("trap ''", "exit 0; trap ''")
    app.run()
    assert set(os.listdir(store / "work")) <= {"failed", "sources"}
    assert not list(store.glob("work/*/[!.]*")) and not os.listdir(store / "staging")


def test_a_step_ends_what_it_left_running(project):
    mark = f"sleeper-{uuid.uuid4()}"
    project(build=f"(exec -a {mark} bash -c 'sleep 1000; :') & sleep 0.1").run()
    assert not processes_with(mark)


def test_kernel_3_10_is_enough(project, site):
    app = project(cuda={"version": "12.6", "arch": "none"}, nvidia=site.add_mock_toolkit(),
                  files={"a.c": "int main() {}"}, build="gcc -o /out/a a.c; nvcc -c x.cu", test="/out/a")
    app.command = [*OLD_KERNEL, BINARY]
    app.run()
    assert "mock nvcc" in app.log and app.shell("echo inside") == "inside\n"


def test_a_host_without_namespaces_gets_the_cure_before_any_download(project, serve, tmp):
    app, mirror = project(), serve(tmp)
    app.own_store(borrow=())
    app.command = host_with("no user")
    said = app.run(status=3, env={"CUDABOX_CONDA_FORGE_URL": mirror})
    assert "user.max_user_namespaces" in said and not mirror.requests


@pytest.mark.parametrize("glibc", ["2.17", "2.28", "2.34"])
def test_the_box_is_a_plain_linux_on_the_recipes_glibc(project, glibc):
    said = project(host={"glibc": glibc}).shell(r"""
        exec 2>&1; /bin/sh -c :; locale >/dev/null; test -s /usr/lib64/gconv/gconv-modules.cache || exit
        getconf GNU_LIBC_VERSION; whoami; getent hosts localhost | wc -l; echo é | wc -m
        printf 'é\nb\n😀\n😁\nB\n' | sort -u | xargs; echo aéB | grep -o '[a-z]'
        echo é | iconv -t latin1 | od -An -tx1; cd /tmp; touch c a b; ls -U | xargs""")
    assert said.splitlines() == [
        f"glibc {glibc}", "builder", "1", "2", "B b é 😀 😁", "a", " e9 0a", "a b c"]
