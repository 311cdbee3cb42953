"""The driver in a box, for each way in which hosts lay it out."""
import os
import socket

import pytest

from harness.driver import mock_driver, mock_libcuda, mock_library
from harness.hosts import host_with
from harness.project import write_files

# Starts the driver as cudart does, and then loads whatever is named.
LOADS = r"""#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **names)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || ((int (*)(unsigned))dlsym(driver, "cuInit"))(0))
        return puts("the driver does not start");
    while (*++names)
        if (!dlopen(*names, RTLD_NOW))
            return puts(dlerror());
}
"""
CONNECTS = r"""#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
int main(int count, char **paths)
{
    struct sockaddr_un address = {AF_UNIX};
    strcpy(address.sun_path, paths[1]);
    return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof(address));
}
"""
BUILD = "gcc -o /out/loads loads.c -ldl; gcc -o /out/connects connects.c"


@pytest.fixture
def app(project):
    def create(run, clean="no", build=BUILD, **sections):
        return project(files={"loads.c": LOADS, "connects.c": CONNECTS}, build=build,
                       test={"gpu": "yes", "clean": clean, "run": run}, **sections)
    return create


def search_path(*folders):
    return {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


@pytest.mark.parametrize("glibc", ["2.17", "2.28"])
@pytest.mark.parametrize("clean", ["no", "yes"])
def test_the_driver_loads_whatever_a_test_does_to_the_search_path(app, tmp, glibc, clean):
    made = app("LD_LIBRARY_PATH=/out/lib /out/loads; env -i /out/loads libcuda.so; /sbin/ldconfig -p",
               clean, host={"glibc": glibc})
    made.run(env=mock_driver(tmp / "driver"))
    assert "libcuda.so.1 (libc6,x86-64) => /opt/cudabox/driver/libcuda.so.1\n" in made.log
    assert "libcuda.so.550" not in made.log


def test_so_it_does_in_a_build_and_a_shell_but_only_when_asked_for(app, tmp):
    driver = mock_driver(tmp / "driver")
    made = app("true", build={"gpu": "yes", "build": BUILD + "; env -i /out/loads"})
    made.run(env=driver)
    loads = "gcc -o /tmp/loads loads.c -ldl; env -i /tmp/loads && echo it starts; true"
    assert made.shell(loads, "--gpu", env=driver) == "it starts\n"
    assert made.shell(loads, env=driver) == "the driver does not start\n"


def test_every_name_is_found_in_the_loaders_cache(app, tmp):
    """The loader searches it by halves, so one name out of its order hides others."""
    driver = mock_driver(tmp / "driver")
    names = [f"libnvidia-{name}.so.{number}" for number in (1, 4, 10)
             for name in ("nvvm", "nvvm9", "nvvm70", "nvvmx", "nvvm-a", "pkcs11", "pkcs11-openssl3")]
    for name in names:
        (tmp / "driver" / name).symlink_to("libnvidia-ptxjitcompiler.so.1")
    app("env -i /out/loads " + " ".join(names), host={"glibc": "2.17"}).run(env=driver)


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_a_forward_compatible_libcuda_comes_with_the_rest_of_the_older_driver(app, tmp, isolation):
    system, compat, stubs, stale = (tmp / name for name in ("system", "compat", "stubs", "stale"))
    mock_driver(compat, version="580.95.05", cuda="13.0")
    mock_driver(system, version="535.54.03", cuda="12.2")
    mock_library(stubs, "libnvidia-ml.so", "libnvidia-ml.so.1")
    mock_library(system / "nvidia/current", "libnvidia-ml.so.535.54.03", "libnvidia-ml.so.1")
    (system / "libnvidia-ml.so.1").symlink_to("nvidia/current/libnvidia-ml.so.1")
    mock_library(system, "libnvoptix.so.535.54.03", "libnvoptix.so.1")
    mock_library(stale, "libnvidia-encode.so.470.42.01", "libnvidia-encode.so.1")
    write_files(stale, {"libnvoptix.so.535.54.03": b"\x7fELF\x01" + bytes(13) + b"\x03" + bytes(99)})

    made = app("""/out/loads libnvidia-ml.so.1 libnvoptix.so.1; cd ${LD_LIBRARY_PATH%%:*}
        test ! -e libnvidia-encode.so.1
        test libnvidia-ptxjitcompiler.so.1 -ef libnvidia-ptxjitcompiler.so.580.95.05
        test libnvidia-ml.so.1 -ef libnvidia-ml.so.535.54.03""")
    made.run("--isolation", isolation, env=search_path(stubs, compat, stale, system))
    assert made.record["gpu"]["cuda"] == "13.0"


def test_a_library_whose_soname_is_the_drivers_version_is_found_too(app, tmp):
    name = "libnvidia-gpucomp.so.550.54.14"
    mock_library(tmp / "driver", name, name)
    (tmp / "driver/libnvidia-gpucomp.so").symlink_to(name)
    mock_driver(tmp / "driver")
    app(f"env -i /out/loads {name}").run(env={"LD_LIBRARY_PATH": f"/absent;{tmp}/driver"})


def test_a_driver_that_counts_no_card_says_so(app, tmp):
    assert "the driver sees no GPU" in app("true").run(status=1, env=mock_driver(tmp / "driver", flags=["-DCARDS=0"]))


def test_optix_finds_its_weights(app, tmp):
    driver = mock_driver(tmp / "driver")
    write_files(tmp / "driver", {"nvoptix.bin": "weights"})
    app("grep weights /usr/share/nvidia/nvoptix.bin").run(env=driver)


def test_wsl_has_no_versions_in_its_names_and_reaches_the_card_through_libdxcore(app, tmp):
    mock_library(tmp / "usr", "libdxcore.so", "libdxcore.so")
    mock_library(tmp / "usr", "libnvidia-encode.so.1", "libnvidia-encode.so.1")
    mock_library(tmp / "wsl", "libnvidia-ml.so.1", "libnvidia-ml.so.1")
    mock_libcuda(tmp / "wsl", "libcuda.so.1.1", opens=["libdxcore.so"])
    made = app("env -i /out/loads libnvidia-ml.so.1; if /out/loads libnvidia-encode.so.1; then false; fi")
    made.run(env=search_path(tmp / "wsl", tmp / "usr"))


def listening(path):
    path.parent.mkdir(parents=True)
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    return server


def test_the_drivers_daemons_can_be_reached_and_nothing_else_beside_them(app, tmp):
    made = app("""/out/connects /var/run/nvidia-persistenced/socket
        /out/connects /var/run/nvidia-fabricmanager/socket; test ! -e /run/nvidia-persistenced/pid""")
    made.run("--no-test")
    made.command = host_with(f"mount --rbind {tmp}/run /run")
    with listening(tmp / "run/nvidia-persistenced/socket"), listening(tmp / "run/nvidia-fabricmanager/socket"):
        write_files(tmp / "run", {"nvidia-persistenced/pid": "1"})
        made.run(env=mock_driver(tmp / "driver"))


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_the_multi_process_service_is_reached_only_where_it_runs(app, tmp, isolation):
    env = {**mock_driver(tmp / "driver"), "CUDA_MPS_PIPE_DIRECTORY": tmp / "mps", "CUDABOX_ISOLATION": isolation}
    made = app("/out/connects $CUDA_MPS_PIPE_DIRECTORY/control; stat -c 'memory %d' /dev/shm")
    made.run(status=1, env=env)
    with listening(tmp / "mps/control"):
        made.run(env=env)
    assert f"memory {os.stat('/dev/shm').st_dev}\n" in made.log
