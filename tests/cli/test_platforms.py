"""The platform axis: cells' names, Jetson's archs, and what is locked for Arm."""
import json

import pytest

from harness.arm import ARM_HOST, preloading
from harness.channel import record, repodata
from harness.nvidia import Site
from harness.project import KERNEL, Project, read_json, write_files

BOTH = {"platform": "x86_64, aarch64"}
ARM = {"platform": "aarch64"}
RELEASES = ["11.4.4", "11.5.2", "11.6.2", "11.7.1", "11.8.0", "12.0.1", "12.1.1", "12.2.2", "12.3.2",
            "12.4.1", "12.5.1", "12.6.3", "12.8.1", "12.9.1", "13.0.2", "13.3.0", "13.5.0"]


def create(tmp_path, **sections):
    return Project.create(tmp_path / "app", seed=False, **sections)


def lock_toolkit_alone(project):
    """Every other set is a made-up one, so nothing is solved."""
    pin = {"name": "x", "version": "1", "source": "conda-forge", "path": "noarch/x-1-0.conda",
           "sha256": "0" * 64, "size": 1, "license": "MIT"}
    project._write_lock({"tools; glibc 2.28; x": {"archives": [pin]}})
    lacking = project.cudabox("lock", "--check", status=None).stderr
    keys = [line.split("not pinned:")[1].strip() for line in lacking.splitlines()
            if "not pinned:" in line]
    project._write_lock({key: {"version": "14.1", "archives": [pin]} for key in keys
                         if not key.startswith("cuda ")})
    # With this variable the harness keeps the made-up sets from other tests.
    project.env["CUDABOX_CONDA_FORGE_URL"] = str(project.dir / "channel")
    project.cudabox("lock")
    return {key: {pin["name"]: pin["path"] for pin in pins["archives"]}
            for key, pins in read_json(project.lock)["pins"].items() if key.startswith("cuda ")}


def test_only_the_arm_cell_names_its_platform_and_has_jetsons_arch(tmp_path):
    project = create(tmp_path, nvidia=Site(tmp_path / "site").add_real_manifests(),
                     host={"platform": "amd64, arm64"}, cuda={"version": "13.0.2", "arch": "87, 90"})
    lock_toolkit_alone(project)
    assert {cell["name"]: cell["recipe"]["cuda"]["arch"] for cell in project.json("plan")["cells"]} == {
        "cuda13.0-gcc15-glibc2.28": "90", "cuda13.0-gcc15-glibc2.28-aarch64": "87, 90"}


@pytest.mark.parametrize("glob, ends", [
    ("*-py3.12", ["py3.12", "py3.12-aarch64"]), ("*-py3.12-x86_64", ["py3.12"]),
    ("*-x86_64", ["py3.11", "py3.12"]), ("*-aarch64", ["py3.11-aarch64", "py3.12-aarch64"]),
    ("*64", ["py3.11-aarch64", "py3.12-aarch64"]), ("gcc14-glibc2.28-py3.11", ["py3.11"])])
def test_a_glob_is_for_all_platforms_unless_it_names_one(tmp_path, glob, ends):
    project = create(tmp_path, host={**BOTH, "compiler": "gcc 14", "python": "3.11, 3.12"},
                     **{f"env {glob}": {"A": "1"}})
    cells = project.json("plan")["cells"]
    chosen = sorted(cell["name"] for cell in cells if cell["recipe"].get("env"))
    assert chosen == [f"gcc14-glibc2.28-{end}" for end in ends]
    assert sorted(cell["name"] for cell in project.json("plan", "--only", glob)["cells"]) == chosen


def gencodes(*archs):
    return "FLAGS = " + " ".join(f"-gencode arch=compute_{arch},code=sm_{arch}" for arch in archs)


@pytest.mark.parametrize("flags, is_jetsons", [
    (gencodes(62, 72, 87), True), (gencodes(87), True), (gencodes(80, 87), False), (gencodes(53), False),
    (f"ifdef JETSON\n{gencodes(87)}\nendif", False)])
def test_init_knows_a_jetsons_project(project, flags, is_jetsons):
    app = project(files={"a.cu": KERNEL, "Makefile": f"{flags}\na.o: a.cu\n\tnvcc -c $(FLAGS) a.cu\n"})
    (app.dir / "recipe.ini").unlink()
    app.cudabox("init")
    written = (app.dir / "recipe.ini").read_text()
    assert ("platform = aarch64" in written) == ("87\n" in written) == ("cpu =" not in written) == is_jetsons


def test_an_x86_cell_fails_if_the_project_builds_only_for_jetson(project):
    app = project(files={"a.cu": KERNEL}, cuda="12.6", build="nvcc -c -arch=sm_87 a.cu -o /out/a.o")
    assert "set 'platform = aarch64' in [host] and 'arch = 87' in [cuda]" in app.run(status=1)
    app.edit("-arch=sm_87", "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_87,code=sm_87")
    app.run()


@pytest.mark.parametrize("sections, message", [
    ({"host": {"platform": "riscv"}}, "unknown platform 'riscv'"),
    ({"cuda": {"version": "12.6", "arch": "87"}}, "Set 'platform = aarch64' in [host]"),
    ({"cuda": {"version": "13.0", "arch": "90, 110+ptx"}}, "the arch 110 is a Jetson's"),
    ({"host": BOTH, "cuda": {"version": "12.6", "arch": "80, 87"}}, "[cuda *-aarch64]"),
    ({"host": ARM, "cuda": "11.2"}, "need CUDA 11.4 or newer"),
    ({"host": {**ARM, "compiler": "clang 18"}}, "cannot have clang"),
])
def test_what_a_platform_cannot_have_is_refused(tmp_path, sections, message):
    assert message in create(tmp_path, **sections).cudabox("plan", status=2).stderr


@pytest.mark.parametrize("arch", ["80", "87"])
def test_every_release_locks_against_the_real_manifests(tmp_path, arch):
    project = create(tmp_path, nvidia=Site(tmp_path / "site").add_real_manifests(), host=ARM, cuda={
        "version": ", ".join(RELEASES), "arch": arch, "libraries": "cublas, cuobjdump"})
    sets = lock_toolkit_alone(project)
    assert len(sets) == len(RELEASES)
    for key, paths in sets.items():
        has_own_build = key.startswith(("cuda 11.8", "cuda 12.")) and "cuda 12.3" not in key
        build = "linux-aarch64" if arch == "87" and has_own_build else "linux-sbsa"
        assert {"cuda_nvcc", "cuda_cudart", "libcublas"} <= set(paths)
        for name, path in paths.items():
            is_program = name in ("cuda_nvcc", "libnvvm", "cuda_cuobjdump", "cuda_nvdisasm")
            assert f"/{'linux-x86_64' if is_program else build}/" in path


def test_locking_keeps_the_sets_of_a_host_of_another_platform(tmp_path):
    project = Project.create(tmp_path / "app")
    project.env["CUDABOX_CONDA_FORGE_URL"] = str(tmp_path / "none")
    x86 = read_json(project.lock)["pins"]
    arm = {key.replace("glibc 2.28", "glibc 2.28; platform aarch64"): pins
           for key, pins in x86.items() if not key.startswith("baseline")}
    some = x86["base; glibc 2.28"]
    stale_x86, stale_arm = "tools; glibc 2.28; git", "tools; glibc 2.28; platform aarch64; git"
    for env, kept in (({}, stale_arm), (preloading(tmp_path, ARM_HOST), stale_x86)):
        project._write_lock({**x86, **arm, stale_x86: some, stale_arm: some})
        project.cudabox("lock", env=env)
        assert set(read_json(project.lock)["pins"]) == {*x86, *arm, kept}
        project.cudabox("lock", "--check", env=env)


def test_an_arm_host_leaves_out_the_x86_cells(tmp_path):
    project = create(tmp_path, host=BOTH)
    project.env.update(preloading(tmp_path, ARM_HOST))
    lock_toolkit_alone(project)
    plan = project.json("plan")
    assert [cell["name"] for cell in plan["cells"]] == ["gcc13-glibc2.28-aarch64"]
    assert "cannot build for x86_64" in json.dumps(plan["left_out"])
    project.edit("x86_64, aarch64", "x86_64")
    assert "build that on an x86_64 host" in project.cudabox("plan", status=2).stderr


def test_conda_forge_gives_the_builders_nvcc_and_the_targets_libraries(tmp_path):
    arm, version = "linux-aarch64", "13.0.88"
    channel = {
        "linux-64": [record("cuda-nvcc-tools", version), record("cuda-nvcc-tools", "13.1.80")],
        arm: [record("cuda-nvcc-tools", version, subdir=arm),
              record("cuda-nvcc-impl", version, "cuda-cudart", subdir=arm),
              record("cuda-cudart", version, subdir=arm)],
        "noarch": [record(name, version, subdir="noarch") for name in (
            "cuda-version", f"cuda-cccl_{arm}", f"cuda-cudart-static_{arm}", f"cuda-driver-dev_{arm}")]}
    write_files(tmp_path / "app/channel", {f"{subdir}/repodata.json": json.dumps(repodata(records))
                                           for subdir, records in channel.items()})
    [paths] = lock_toolkit_alone(create(tmp_path, host=ARM, cuda="13.0")).values()
    assert paths["cuda-nvcc-tools"] == "linux-64/cuda-nvcc-tools-13.0.88-0.conda"
    assert paths["cuda-cudart"].startswith("linux-aarch64/")
