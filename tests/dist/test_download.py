"""What `make dist` makes, on hosts that have nothing else."""
import base64
import configparser
import csv
import email
import hashlib
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import channel
from harness.arm_files import arm_files, qemu, sysroot
from harness.hosts import OLD_KERNEL
from harness.paths import BUILD, ROOT, STORE
from harness.project import Project, output_of, write_files
from harness.samples import binaries


@pytest.fixture(scope="module")
def dist():
    subprocess.run(["make", "-s", "-C", ROOT, "dist", f"BUILD={BUILD.relative_to(ROOT)}"],
                   env=Project(ROOT).env, check=True)
    return ROOT / "build/dist"


@pytest.fixture
def bare_root(dist, project, tmp):
    """A command for the unpacked download, in a root that holds little but glibc 2.17."""
    old = project("old", host={"glibc": "2.17"})
    old.run()
    glibc = STORE / f"layers/base-{old.manifest['layers']['base']}/x86_64-conda-linux-gnu/sysroot"
    output_of("tar", "-C", tmp, "-xf", *dist.glob("*x86_64.tar.xz"))
    [program] = tmp.glob("cudabox-*/bin/cudabox")

    # The program that imitates the old kernel gets this host's libraries, where no other looks.
    own = re.findall(r"(/\S+) \(", output_of("ldd", OLD_KERNEL[0]))
    (tmp / "own").mkdir()
    for path in (OLD_KERNEL[0], *own):
        shutil.copy(path, tmp / "own")

    def command(*more):
        return [shutil.which("bwrap"), "--ro-bind", glibc / "lib64", "/lib64", "--bind", "/proc",
                "/proc", "--dev", "/dev", "--bind", tmp, tmp, "--cap-add", "ALL", *more,
                tmp / "own/ld-linux-x86-64.so.2", "--library-path", tmp / "own",
                tmp / "own/without", *OLD_KERNEL[1:], program]
    return command


def demo_in(folder):
    shutil.copytree(ROOT / "recipes/saxpy", folder / "saxpy")
    for suffix in ("ini", "lock"):
        shutil.copy(ROOT / f"recipes/saxpy.{suffix}", folder / f"recipe.{suffix}")
    return Project(folder)


def test_the_download_builds_the_demo_on_glibc_2_17_and_linux_3_10(bare_root, tmp):
    here, there = demo_in(tmp / "here"), demo_in(tmp / "there")
    here.run()
    here.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror")
    there.command = bare_root()
    there.env = {"HOME": tmp / "home", "CUDABOX_MIRROR": tmp / "mirror"}
    assert "glibc 2.17" in there.cudabox("doctor").stdout
    there.run()
    assert there.manifest == here.manifest


@pytest.mark.parametrize("bundle", ["/etc/pki/tls/certs/ca-bundle.crt",
                                    "/etc/ssl/certs/ca-certificates.crt", None])
def test_it_finds_the_certificates_of_el_and_debian(bare_root, project, serve, site, tmp, bundle):
    output_of("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
              "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", tmp / "key", "-out", tmp / "ca",
              stderr=subprocess.DEVNULL)
    write_files(tmp, {"both": (tmp / "key").read_text() + (tmp / "ca").read_text()})
    server = serve(site.add_mock_toolkit().dir, certificate=tmp / "both")
    app = project(cuda="12.6", nvidia=server)
    app.command = bare_root(*(["--ro-bind", tmp / "ca", bundle] if bundle else []))
    app.env = {"HOME": tmp / "home", "CUDABOX_NVIDIA_URL": server, "CUDABOX_CUDA_FROM": "nvidia",
               "CUDABOX_CONDA_FORGE_URL": tmp / "no-mirror"}
    said = app.cudabox("lock", status=0 if bundle else 3).stderr
    assert "cuda_nvcc" in app.lock.read_text() if bundle else "SSL_CERT_FILE" in said


def test_the_deb_installs_and_builds_the_demo(dist, tmp):
    write_files(tmp, {"root/var/lib/dpkg/status": ""})
    output_of("dpkg", f"--root={tmp}/root", "--log=/dev/null", "--force-depends,not-root,bad-path",
              "--install", *dist.glob("*amd64.deb"))
    for path in ("man/man1/cudabox.1", "bash-completion/completions/cudabox",
                 "zsh/vendor-completions/_cudabox", "doc/cudabox/licenses/libcurl"):
        assert (tmp / "root/usr/share" / path).exists()
    app = demo_in(tmp / "app")
    app.command = [tmp / "root/usr/bin/cudabox"]
    app.run(app.recipe, cwd="/")
    assert "built by nvcc 12.6" in output_of(app.out / "saxpy")


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_wheel_lists_its_files_and_licences_truly(dist, machine):
    [path] = dist.glob(f"cudabox-*-py3-none-manylinux_2_17_{machine}.manylinux2014_{machine}.whl")
    version = path.name.split("-")[1]
    info = f"cudabox-{version}.dist-info"
    with zipfile.ZipFile(path) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    listed = {name: rest for name, *rest in csv.reader(files[f"{info}/RECORD"].decode().splitlines())}
    assert listed.keys() == files.keys() and listed.pop(f"{info}/RECORD") == ["", ""]
    for name, entry in listed.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(files[name]).digest()).decode().rstrip("=")
        assert entry == [f"sha256={digest}", str(len(files[name]))]
    metadata = email.message_from_bytes(files[f"{info}/METADATA"])
    licences = {name.removeprefix(f"{info}/licenses/") for name in files if f"{info}/licenses/" in name}
    assert metadata["Version"] == version and set(metadata.get_all("License-File")) == licences
    assert {"LICENSE", "libcurl", "inih"} <= {name.split("/")[0] for name in licences}


def test_the_wheel_installs_builds_the_demo_and_uninstalls(dist, tmp):
    venv = tmp / "a venv"
    output_of(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    before = {path for path in venv.rglob("*") if path.is_file()}
    output_of(*pip, "install", "--no-index", *dist.glob("*x86_64.whl"))
    assert (venv / "bin/cudabox").read_bytes().startswith(b"\x7fELF")

    # pipx and uv link to the program from elsewhere.
    (tmp / "cudabox").symlink_to(venv / "bin/cudabox")
    here, there = demo_in(tmp / "here"), demo_in(tmp / "there")
    here.command = there.command = [tmp / "cudabox"]
    here.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror")
    there.env = {"HOME": tmp / "home", "PATH": tmp / "nothing", "CUDABOX_MIRROR": (tmp / "mirror").as_uri(),
                 "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": tmp / "loaded"}
    there.run()
    assert "built by nvcc 12.6" in output_of(there.out / "saxpy")
    loaded = {os.path.realpath(path) for log in tmp.glob("loaded.*")
              for path in re.findall(r"calling init: (.*)", log.read_text())}
    for name in ("libarchive.so.13", "libelf.so.1"):
        assert {path for path in loaded if name[:6] in path} == {str(venv / "lib/cudabox" / name)}

    output_of(*pip, "uninstall", "--yes", "cudabox")
    assert {path for path in venv.rglob("*") if path.is_file()} == before


@pytest.fixture(scope="module")
def on_arm(dist, tmp_path_factory):
    """A command for the download for aarch64, under qemu with glibc 2.17."""
    folder = tmp_path_factory.mktemp("arm")
    output_of("tar", "-C", folder, "-xf", *dist.glob("*aarch64.tar.xz"))
    return [*qemu(), *folder.glob("cudabox-*/bin/cudabox")]


def test_the_arm_deb_is_for_arm(dist):
    [deb] = dist.glob("*arm64.deb")
    assert output_of("dpkg-deb", "--field", deb, "Architecture") == "arm64\n"


def test_the_unit_tests_pass_on_arm(on_arm, tmp):
    libraries = on_arm[-1].parents[1] / "lib/cudabox"
    command = [*qemu(), "-E", f"LD_LIBRARY_PATH={libraries}", "-E", "CUDABOX_FUZZ_ROUNDS=300",
               ROOT / "build/dist-aarch64/unit-tests"]
    # That one starts qemu itself.
    names = [name for name in output_of(*command).split() if "rpath_load" not in name]
    failures = {}
    for name in names:
        (tmp / name).mkdir()
        if "arm_files" in name or "binaries" in name:
            (tmp / name / "samples").symlink_to(arm_files() if "arm_files" in name else binaries())
        result = subprocess.run([*command, name], cwd=tmp / name, capture_output=True, errors="replace")
        if result.returncode:
            failures[name] = result.stdout + result.stderr
    assert len(names) > 50
    assert not failures, "\n".join(failures.values())


def test_an_arm_host_audits_both_machines_as_this_one_does(on_arm, tmp):
    here, there = Project(tmp), Project(tmp)
    there.command = on_arm
    files = [binaries() / "sm_80", binaries() / "k.whl", *arm_files().glob("wheels/*runtime*")]
    assert there.json("audit", *files) == here.json("audit", *files)
    assert there.json("audit", files[0])["total"]["platform"] == "x86_64"


def test_an_arm_host_plans_and_locks_for_itself(on_arm, project, tmp, monkeypatch):
    monkeypatch.setattr(channel, "SUBDIRS", ("linux-aarch64", "noarch"))
    base = configparser.ConfigParser()
    base.read(ROOT / "profiles/layers.ini")
    versions = {**dict.fromkeys(re.split(r",\s*", base["base"]["packages"]), "1"), "sysroot_linux-aarch64": "2.28",
                "libstdcxx-ng": "7.5.0", "libgcc-ng": "7.5.0", "gcc_impl_linux-aarch64": "13.4.0",
                "gxx_impl_linux-aarch64": "13.4.0"}
    records = [channel.record(name, version, subdir="linux-aarch64") for name, version in versions.items()]
    app = project(seed=False, host={"cpu": "armv9-a"})
    app.command = on_arm
    with channel.Channel(tmp, records) as server:
        app.env.update(CUDABOX_STORE=tmp / "store", CUDABOX_CONDA_FORGE_URL=server)
        app.cudabox("lock")
        app.cudabox("lock", "--check")
    assert app.pins("compiler")["gcc_impl_linux-aarch64"]["path"].startswith("linux-aarch64/")
    assert "linux-64" not in app.lock.read_text()
    assert "gcc13" in app.cudabox("plan").stdout


@pytest.mark.parametrize("features, level", [
    ("", "armv8-a"), ("atomics fphp asimdhp", "armv8.2-a"), ("atomics asimdhp asimddp", "armv8.2-a+fp16+dotprod"),
    ("atomics asimdhp asimddp sve sve2 i8mm", "armv9-a")])
def test_an_arm_host_reads_its_level_from_its_features(on_arm, project, tmp, features, level):
    """qemu looks for each file below its -L first."""
    write_files(tmp, {"root/proc/cpuinfo": f"processor\t: 0\nFeatures\t: fp asimd aes crc32 {features}\n"})
    for folder in ("lib", "lib64"):
        (tmp / "root" / folder).symlink_to(sysroot() / folder)
    app = project(seed=False, host={"cpu": "native"})
    app.command = [on_arm[0], "-L", tmp / "root", on_arm[-1]]
    assert f"'cpu = {level}'" in app.cudabox("plan", status=2).stderr
