"""`[use NAME] path`: a folder of the host, at its own path and pinned by its digest."""
import os
import pathlib
import shutil
import tempfile

import pytest

from harness.hosts import host_with
from harness.libraries import program_using, write_library
from harness.project import output_of, write_files
from harness.sites import install, link, user_of


def test_a_folder_is_shown_pinned_and_followed(project, tmp):
    site = install(tmp / "the site")
    write_files(tmp, {"beside": ""})
    app = user_of(project, site, test={"run": f"/out/main; test ! -e {tmp}/beside; test ! -w '{site}'", "clean": "yes"})
    app.run()
    assert output_of(app.out / "main") == "1" and app.manifest["loads"]["libsite.so"]["kind"] == "library"
    assert "up to date" in app.run("--locked")
    assert app.pins("use site")["site"]["sha256"] in app.cudabox("sbom", app.cell).stdout
    assert app.json("verify", app.cell)["verdict"] == "identical"
    assert f"does not copy {site}" in app.cudabox("mirror", "recipe.ini", "--to", tmp / "mirror").stderr

    install(site, 2)
    assert "of [use site] has changed" in app.run("--locked", status=2)
    assert "is not the pinned one" in app.cudabox("verify", app.cell, status=3).stderr
    app.run("--offline")
    assert (app.out / "said").read_text() == "2"
    shutil.rmtree(site)
    app.cudabox("lock", "--check")
    assert f"there is no folder {site}" in app.run("--force", status=2)


@pytest.mark.parametrize("path, isolation", [
    ("../v1", "namespaces"), ("~/current", "namespaces"), ("~/current", "paths")])
def test_it_may_be_named_from_the_recipe_or_the_home_and_through_a_link(project, tmp, path, isolation):
    install(tmp / "v1")
    (tmp / "home").mkdir()
    (tmp / "home/current").symlink_to(tmp / "v1")
    app = user_of(project, path, test=f"test -e {tmp}/v1/lib/libsite.so")
    app.run("--isolation", isolation, env={"HOME": tmp / "home"})
    assert (app.out / "said").read_text() == "1"


def test_an_ordinary_user_pins_what_they_can_read(project, tmp):
    site = install(tmp / "site")
    app = user_of(project, site)
    app.own_store()
    app.as_ordinary_user()
    write_files(site, {"licence.key": "secret", "private/notes": ""})
    for name in ("licence.key", "private"):
        (site / name).chmod(0)
    app.run()
    assert (app.out / "said").read_text() == "1"


@pytest.mark.parametrize("below", ["/usr/local", "/var/tmp"])
def test_it_may_lie_where_the_box_has_folders_of_its_own(project, tmp, below):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        site = install(pathlib.Path(name) / "site")
        app = user_of(project, site if below == "/var/tmp" else "/usr/local/site")
        if below == "/usr/local":
            app.command = host_with(f"mount --bind {name} /usr/local")
        app.run()
    assert (app.out / "said").read_text() == "1" and not os.path.exists(name.removeprefix("/var"))


def test_a_used_recipes_folder_reaches_its_user(project, tmp):
    install(tmp / "site", 5)
    write_library(tmp / "one", "site()", link="-include site.h -lsite", extra="[use site]\npath = ../site\n")
    app = project(**program_using("one"))
    app.run()
    assert (app.out / "said").read_text() == "5"


@pytest.mark.parametrize("version, cure", [("2.34", "Set 'glibc = 2.34' in [host]"), ("2.99", "is so new")])
def test_a_newer_glibc_is_refused_before_the_build(project, tmp, version, cure):
    app = user_of(project, install(tmp / "site", needs=("libc.so.6", f"GLIBC_{version}", "later")))
    said = app.run(status=2)
    assert f"lib/libsite.so needs GLIBC_{version}, and the cell has glibc 2.28" in said and cure in said
    assert not list(app.dir.glob("cudabox-out/*/build.log"))


def test_a_newer_libstdcxx_takes_the_full_runtime(project, tmp):
    site = install(tmp / "site", needs=("libstdc++.so.6", "GLIBCXX_3.4.30", "_ZSt21__glibcxx_assert_failPKciS0_S0_"))
    app = user_of(project, site, test={"run": "/out/main", "clean": "yes"})
    assert "full C++ runtime" in app.run()
    app.edit("gcc 13", "gcc 13\ncxx_runtime = baseline")
    assert "lib/libsite.so needs GLIBCXX_3.4.30" in app.run(status=2)


def test_what_it_needs_of_the_host_does_not_stop_the_link(project, tmp):
    site = install(tmp / "site", needs=("libverbs.so.1", "VERBS_1", "verbs_open"))
    (site / "lib/libelsewhere.so").symlink_to(link(tmp / "elsewhere/libelsewhere.so", ""))
    said = user_of(project, site, build="sitecc -o /out/main main.c").run()
    assert "it needs libverbs.so.1 from outside its folder" in said
    assert "1 link leads out of its folder, such as lib/libelsewhere.so" in said
    assert "libsite.so needs libverbs.so.1, which is neither" in said


def test_a_sites_open_mpi_gets_the_settings_that_it_needs_in_a_box(project, tmp):
    link(tmp / "site/lib/libopen-pal.so.40", "")
    assert user_of(project, tmp / "site").shell("echo $OMPI_MCA_plm_rsh_agent") == "false\n"


def test_a_step_with_the_network_sees_it_only_if_allowed(project, tmp):
    site = install(tmp / "site")
    app = user_of(project, site, build={"prefetch": f"test ! -e {site}", "build": "true", "network": "yes"})
    assert f"--allow {site}" in app.run(status=2)
    app.run("--allow", site)


@pytest.mark.parametrize("path, message", [
    ("/", "would clash with the box's own"),
    ("/usr", "would clash with the box's own"),
    ("/usr/lib64", "would clash with the box's own /usr/lib64"),
    ("/usr/local/cuda", "would clash with the box's own /usr/local/cuda"),
    ("/opt", "would clash with the box's own /opt/cudabox"),
    ("../to-root", "would clash with the box's own"),
    ("~", "your home folder"),
    ("../store/layers", "cudabox's store"),
    (".", "holds the recipe itself"),
    ("../absent", "there is no folder"),
    ("../a:b", "cannot go into PATH"),
    ("../sdk", "it holds 12.4/bin/nvcc, a part of a CUDA toolkit"),
    ("../tools", "it holds bin/gcc, a part of a compiler"),
    ("../piped", "pipe is a socket, a pipe or a device"),
])
def test_a_folder_that_would_cover_or_leak_is_refused(project, tmp, path, message):
    write_files(tmp, {"sdk/12.4/bin/nvcc": "", "tools/bin/gcc": "", "piped/file": "", "home/file": ""})
    os.mkfifo(tmp / "piped/pipe")
    (tmp / "to-root").symlink_to("/")
    app = user_of(project, path)
    said = app.cudabox("lock", status=2, env={"HOME": tmp / "home", "CUDABOX_STORE": tmp / "store"}).stderr
    assert "recipe.ini:6: " in said and message in said
