"""The lock file, `lock` and `plan`, and the choice of a source for CUDA."""
import json
import re

import pytest

from harness.archives import tar
from harness.profiles import profile
from harness.project import read_json, write_files


def test_a_lock_is_sorted_and_holds_no_address(project, site, serve):
    app = project(cuda="12.6", nvidia=serve(site.add_mock_toolkit().dir), seed=False)
    app.cudabox("lock")
    text = app.lock.read_text()
    assert text == json.dumps(json.loads(text), indent=2, sort_keys=True) + "\n"
    assert "://" not in text and "127.0.0.1" not in text
    assert app.pins("cuda")["cuda_nvcc"]["path"] == \
        "cuda/redist/cuda_nvcc/linux-x86_64/cuda_nvcc-linux-x86_64-12.6.85-archive.tar.xz"
    assert "up to date" in app.cudabox("lock", "--check").stderr


def test_a_stale_lock_is_refused_and_left_alone(project):
    app = project()
    before = app.lock.read_bytes()
    app.edit("gcc 13", "gcc 12")
    said = app.run("--locked", status=2)
    assert "not pinned:  compiler gcc 12" in said and "run 'cudabox lock recipe.ini'" in said
    assert "not used:    compiler gcc 13" in app.cudabox("lock", "--check", status=1).stderr
    assert app.lock.read_bytes() == before


def test_a_release_that_still_fits_moves_only_on_upgrade(project, site):
    site.add_mock_toolkit("12.6.1", "12.6.68")
    site.add_component("12.6.1", "cuda_nvtx", "12.6.68", {})
    app = project(cuda="12.6", nvidia=site)
    app.cudabox("lock")
    site.add_mock_toolkit("12.6.3", "12.6.85")
    site.add_component("12.6.3", "cuda_nvtx", "12.6.77", {})
    app.edit("version = 12.6", "version = 12.6\nlibraries = nvtx")
    app.cudabox("lock")
    assert {pin["version"] for pin in app.pins("cuda").values()} == {"12.6.68"}
    app.cudabox("lock", "--upgrade")
    assert app.pins("cuda")["cuda_nvcc"]["version"] == "12.6.85"


def test_a_package_that_still_fits_stays_when_another_is_added(project):
    app = project(host={"tools": "ninja 1.11"})
    app.cudabox("lock")
    old = app.pins("tools")["ninja"]
    app.edit("ninja 1.11", "ninja, patchelf")
    app.env["CUDABOX_CONDA_FORGE_URL"] = None  # Keeps this answer out of the shared pool.
    app.cudabox("lock")
    assert app.pins("tools")["ninja"] == old and "patchelf" in app.pins("tools")


def test_an_unknown_package_names_its_line(project):
    said = project(host={"tools": "cmaek"}).cudabox("lock", status=2).stderr
    assert "recipe.ini:5: conda-forge has nothing that fits" in said and "cmaek" in said


@pytest.mark.parametrize("damage, message", [
    (lambda text: text[:200], "Restore it"),
    (lambda text: "<<<<<<< HEAD\n" + text, "Restore it"),
    (lambda text: text.replace('"format": 1', '"format": 99'), "newer"),
    (lambda text: text.replace('"path": "', '"path": "../', 1), "has no valid path"),
    (lambda text: text.replace('"sha256": "', '"sha256": "x', 1), "has no valid sha256"),
], ids=["cut", "conflict", "newer", "path", "hash"])
def test_a_damaged_lock_is_refused_and_kept(project, damage, message):
    app = project()
    app.lock.write_text(text := damage(app.lock.read_text()))
    assert message in app.run(status=2) and app.lock.read_text() == text


def test_a_lock_checked_out_on_windows_reads_the_same(project):
    app = project()
    app.lock.write_bytes(b"\xef\xbb\xbf" + app.lock.read_bytes().replace(b"\n", b"\r\n"))
    assert "up to date" in app.cudabox("lock", "--check").stderr


@pytest.mark.parametrize("fault", [404, 503, "portal"])
def test_the_next_source_is_taken_with_one_line(project, site, serve, fault):
    server = serve(site.dir)
    server.misbehave("*", *[fault] * 100)
    app = project(cuda={"version": "12.6", "from": "nvidia, conda-forge"}, nvidia=server)
    assert len(re.findall("taking CUDA.* from conda-forge", app.cudabox("lock").stderr)) == 1
    assert app.pins("cuda")["cuda-nvcc-tools"]["source"] == "conda-forge"


def test_a_server_that_is_down_names_the_cure(project, site, serve):
    server = serve(site.dir)
    server.stop()
    said = project(cuda="11.8", nvidia=server).run(status=3)
    assert "cannot download" in said and "CUDABOX_NVIDIA_URL" in said


def test_plan_shows_cells_reasons_and_size_and_writes_nothing(project, site):
    site.add_mock_toolkit().add_mock_toolkit("12.2.2", "12.2.140")
    app = project(cuda="12.2, 12.6", host={"compiler": "gcc 12, 13"}, nvidia=site)
    before = app.lock.read_bytes()
    text = app.cudabox("plan").stdout
    assert "3 cells:" in text and "To download: " in text
    assert re.search(r"cuda12.2-gcc13-glibc2.28 +CUDA 12.2 takes gcc 7 to 12", text)
    assert app.lock.read_bytes() == before and not (app.dir / "cudabox-out").exists()
    matrix = json.loads(app.cudabox("plan", "--github").stdout)
    assert [cell["cell"] for cell in matrix["include"]] == \
        ["cuda12.2-gcc12-glibc2.28", "cuda12.6-gcc12-glibc2.28", "cuda12.6-gcc13-glibc2.28"]


def add_old_repositories(site):
    """With the packages that NVIDIA's have, and several versions of some."""
    versions = {"10-2": ["10.2.89"], "11-0": ["11.0.221", "11.0.194"], "11-1": ["11.1.105"],
                "11-2": ["11.2.67", "11.2.152", "11.2.142"], "11-3": ["11.3.109"]}
    more = {"10-2": ["misc-headers", "license"], "11-3": ["thrust"]}
    for minor, releases in versions.items():
        for name in ["nvcc", "cudart", "cudart-dev", "driver-dev", *more.get(minor, [])]:
            for release in releases:
                site.add_deb("ubuntu1804", f"cuda-{name}-{minor}", release, tar({name: release}))


def test_every_minor_from_10_2_to_12_6_locks(project, site):
    site.add_real_manifests()
    add_old_repositories(site)
    app = project(cuda="10.2..12.6", host={"compiler": "gcc 8"}, nvidia=site)
    app.cudabox("lock")
    cells = app.json("plan", "--locked")["cells"]
    assert [re.match(r"CUDA (\S+) \(nvidia\)", cell["using"])[1] for cell in cells] == [
        "10.2.89", "11.0.221", "11.1.105", "11.2.152", "11.3.109", "11.4.152", "11.5.119",
        "11.6.124", "11.7.99", "11.8.89", "12.0.140", "12.1.105", "12.2.140", "12.3.107",
        "12.4.131", "12.5.82", "12.6.85"]


def test_every_real_manifest_gives_its_own_hashes_for_every_library(project, site):
    site.add_real_manifests()
    libraries = profile("libraries")
    names = [name for name in libraries.sections()
             if "redist" in libraries[name] and "product" not in libraries[name]]
    checked = 0
    for path in site.dir.glob("cuda/redist/*.json"):
        label, manifest = path.stem.removeprefix("redistrib_"), read_json(path)
        if "cuda_nvcc" not in manifest:
            continue
        app = project(label, cuda=label, nvidia=site, seed=False)
        known = app.json("toolkits", label)[0]["libraries"]
        app.edit(label, f"{label}\nlibraries = {', '.join(set(names) & set(known))}\n"
                 "[host]\ncompiler = gcc 8")
        app.seed()
        app.cudabox("lock")
        pins = app.pins("cuda")
        assert {"cuda_nvcc", "cuda_cudart", "libcublas", "cuda_gdb"} < set(pins)
        for name, pin in pins.items():
            archive = manifest[name]["linux-x86_64"]
            assert (pin["sha256"], pin["size"]) == (archive["sha256"], int(archive["size"]))
        checked += 1
    assert checked >= 17


@pytest.mark.parametrize("cuda, library, expected", [
    ("11.8", "cudnn 8", "8.9.7.29_cuda11"), ("11.8", "cudnn", "9.10.2.21_cuda11"),
    ("12.6", "cudnn 9.10", "9.10.2.21_cuda12"), ("13.0", "cudnn", "9.14.0.64_cuda13"),
    ("12.9", "nccl 2.30", "2.30.7"),
])
def test_cudnn_and_nccl_follow_the_toolkit(project, site, cuda, library, expected):
    site.add_real_manifests()
    app = project(cuda={"version": cuda, "libraries": library, "arch": "80"},
                  host={"compiler": "gcc 8"}, nvidia=site)
    app.cudabox("lock")
    [pin] = [pin for name, pin in app.pins("cuda").items() if library.split()[0] in name]
    assert expected in pin["path"]


def test_nccl_is_found_under_its_real_path_for_every_toolkit(project, site):
    site.add_real_manifests().add_nccl()
    add_old_repositories(site)
    app = project(cuda={"version": "10.2..13.0, 13.3, 13.5", "libraries": "nccl", "arch": "75"},
                  host={"compiler": "gcc 8"}, nvidia=site)
    app.cudabox("lock")
    found = {key.split(";")[0]: pin["path"] for key, pins in read_json(app.lock)["pins"].items()
             for pin in pins["archives"] if pin["name"] == "nccl"}
    assert len(found) == 22 and all(path.endswith(".txz") for path in found.values())
    assert "/v2.16.5/" in found["cuda 11.8"] and "/v2.30.7/" in found["cuda 13.3"]


def test_a_release_newer_than_the_profiles_works_through_its_manifest(project, site):
    site.add_mock_toolkit("13.9.1", "13.9.10")
    app = project(cuda="13.9", host={"compiler": "gcc 13"}, nvidia=site)
    assert app.shell("nvcc").startswith("mock nvcc 13.9.10")


def test_a_manifest_cannot_lead_outside_the_server(project, site):
    path = site.add_mock_toolkit().dir / "cuda/redist/redistrib_12.6.3.json"
    write_files(path.parent, {path.name: path.read_text().replace('"cuda_nvcc/', '"../../../x/')})
    assert "has no valid path" in project(cuda="12.6", nvidia=site).run(status=3)
