"""What a build wants from the network becomes a [fetch], and then the build passes."""
import shutil

import pytest

from harness.archives import sha256, tar
from harness.project import KERNEL, commit, git, write_files
from harness.terminal import Terminal

CMAKE = {"tools": "cmake, ninja"}
TINY = {"CMakeLists.txt": 'message("tiny is here")\n', "word": "pinned\n"}
REPOSITORY = "https://host.invalid/team/little.git"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4096\n"


def cmake(text, before="", **files):
    lists = f"cmake_minimum_required(VERSION 3.24)\n{before}\nproject(a NONE)\n{text}\n"
    return {"host": CMAKE, "files": {"CMakeLists.txt": lists, **files},
            "build": "cmake -B b -G Ninja && cmake --build b"}


def content(how):
    return f"include(FetchContent)\nFetchContent_Declare(tiny {how})\nFetchContent_MakeAvailable(tiny)"


def stand_in(tmp, url, folder):
    """The variables that make the host's git take a local repository for a URL."""
    write_files(tmp, {"gitconfig": f'[url "{folder.as_uri()}"]\ninsteadOf = {url}\n'})
    return {"GIT_CONFIG_GLOBAL": tmp / "gitconfig"}


@pytest.fixture
def little(tmp):
    """REPOSITORY, of which only the tag v1 has TINY."""
    commit(tmp / "little", TINY)
    git(tmp / "little", "tag", "v1")
    commit(tmp / "little", {"CMakeLists.txt": "message(FATAL_ERROR newer)\n", "word": "newer\n"})
    return stand_in(tmp, REPOSITORY, tmp / "little")


@pytest.fixture
def server(serve, tmp):
    write_files(tmp / "served", {
        "tiny-1.tar.gz": tar({f"tiny-1/{name}": text for name, text in TINY.items()}, "gz"),
        "Get.cmake": 'function(get)\n  message("got it")\nendfunction()\n', "word": "pinned\n"})
    return serve(tmp / "served")


def fixed(app, **options):
    """The edits of a run that needs only one fix."""
    [fix] = app.json("run", "--fix", "--yes", **options)["fix"]["applied"]
    return fix["edits"]


def silent_download(server):
    return cmake("include(${CMAKE_BINARY_DIR}/Get.cmake)\nget()",
                 before=f"set(name Get)\nfile(DOWNLOAD {server}/${{name}}.cmake ${{CMAKE_BINARY_DIR}}/Get.cmake)")


def test_a_silent_download_is_named_and_fetched_only_with_yes(project, server):
    app = project(**silent_download(server))
    before = app.recipe.read_text()
    text = app.run("--fix", status=1)
    assert f"source = {server}/Get.cmake" in text and "--yes agrees" in text
    assert app.recipe.read_text() == before and not server.requests
    assert fixed(app) == [f"[fetch Get] source = {server}/Get.cmake"] and "got it" in app.log


def test_a_silent_download_that_only_a_later_step_misses(project, server):
    sections = cmake(f"file(DOWNLOAD {server}/word ${{CMAKE_BINARY_DIR}}/word)")
    app = project(**{**sections, "build": {"configure": sections["build"], "build": "grep pinned b/word"}})
    assert fixed(app) == [f"[fetch word] source = {server}/word"]


def test_a_download_with_another_hash_is_taken_back(project, server):
    app = project(**cmake(content(f"URL {server}/tiny-1.tar.gz URL_HASH SHA256={'0' * 64}")))
    before = app.recipe.read_text()
    assert "taken back" in app.run("--fix", "--yes", status=3)
    assert app.recipe.read_text() == before


@pytest.mark.parametrize("answer, status", [("y", 0), ("n", 1)])
def test_a_terminal_is_asked_before_anything_is_fetched(project, server, answer, status):
    app = project(**silent_download(server))
    with Terminal(app, "run", "--fix") as terminal:
        terminal.expect(r"(?s)wants \S+/Get.cmake.*\[y/N]")
        assert not server.requests
        terminal.type(answer + "\n")
        assert terminal.finish() == status
    assert bool(server.requests) == ("[fetch" in app.recipe.read_text()) == (answer == "y")


@pytest.mark.parametrize("address", ["file://{}/little", "git@host.invalid:little.git",
                                     "ssh://git@host.invalid/little.git"])
def test_a_file_or_ssh_address_is_only_proposed(project, little, tmp, address):
    app = project(**cmake(content(f"GIT_REPOSITORY {address.format(tmp)} GIT_TAG v1")))
    assert "or with your keys" in app.run("--fix", "--yes", status=1)
    assert "[fetch" not in app.recipe.read_text()


def test_a_download_that_did_no_harm_is_not_blamed_for_a_compile_error(project, server):
    sections = cmake(f"file(DOWNLOAD {server}/word word)", **{"a.c": "int a = b;\n"})
    sections["build"] = {"configure": "cmake -B b -G Ninja", "build": "gcc -c a.c"}
    text = project(**sections).run(status=1)
    assert f"went on after asking for {server}/word" in text and "[fetch" not in text


@pytest.mark.parametrize("policy", ["OLD", "NEW"])
def test_fetch_content_needs_no_git_and_works_under_a_toolchain_file(project, little, policy):
    sections = cmake(content(f"GIT_REPOSITORY {REPOSITORY} GIT_TAG v1"),
                     before=f"cmake_policy(SET CMP0168 {policy})", **{"own.cmake": ""})
    app = project(**{**sections, "build": "cmake -B b -G Ninja --toolchain own.cmake"})
    assert fixed(app, env=little) == [f"[fetch tiny] source = {REPOSITORY}", "[fetch tiny] rev = v1"]
    assert "tiny is here" in app.log


def test_fetch_content_gets_an_archive_with_the_projects_hash(project, server, tmp):
    digest = sha256((tmp / "served/tiny-1.tar.gz").read_bytes())
    app = project(**cmake(content(f"URL {server}/tiny-1.tar.gz URL_HASH SHA256={digest}")))
    assert f"[fetch tiny] sha256 = {digest}" in fixed(app) and "tiny is here" in app.log


@pytest.mark.parametrize("kind", ["git", "archive"])
@pytest.mark.parametrize("module", ["FetchContent", "ExternalProject"])
def test_what_cmake_patches_is_served_by_its_url(project, server, little, module, kind):
    how = f"GIT_REPOSITORY {REPOSITORY} GIT_TAG v1" if kind == "git" else f"URL {server}/tiny-1.tar.gz"
    how += " PATCH_COMMAND cp word /out/said"
    app = project(**cmake(content(how) if module == "FetchContent" else f"""include(ExternalProject)
        ExternalProject_Add(tiny {how} CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")"""))
    fixed(app, env=little)
    assert (app.out / "said").read_text() == "pinned\n"


@pytest.mark.parametrize("tools, script", [
    ("", "git clone -b v1 {repository} x; cp x/word /out/said"),
    ("git", "git clone {repository} x\ncd x; git checkout v1; cp word /out/said"),
    ("", "wget -qO /out/said {server}/word"),
    ("", "wget {server}/tiny-1.tar.gz; tar xf tiny-1.tar.gz; cp tiny-1/word /out/said"),
    ("", "curl -fsSL {server}/word -o /out/said"),
    ("curl", "at={server}; curl -O $at/word; cp word /out/said")])
def test_a_script_gets_what_it_downloads(project, server, little, tools, script):
    app = project(host={"tools": tools}, build="bash -e get.sh",
                  files={"get.sh": script.format(server=server, repository=REPOSITORY)})
    fixed(app, env=little)
    assert (app.out / "said").read_text() == "pinned\n"


def test_setup_py_gets_what_it_clones(project, little):
    app = project(host={"python": "3.12"}, build="python setup.py; cp x/word /out/said", files={
        "setup.py": f'import subprocess\nsubprocess.check_call(["git", "clone", "--branch", "v1",\n'
                    f'    "{REPOSITORY}", "x"])\n'})
    fixed(app, env=little)
    assert (app.out / "said").read_text() == "pinned\n"


@pytest.mark.parametrize("kind", ["git", "file", "patched file"])
def test_meson_gets_its_wraps(project, serve, tmp, kind):
    build = "project('tiny')\nmessage('tiny is here')\n"
    archive = tar({"tiny-1/word": "", **({"tiny-1/meson.build": build} if kind == "file" else {})}, "gz")
    commit(tmp / "served", {"meson.build": build, "t.tar.gz": archive})
    wrap = f"[wrap-file]\ndirectory = tiny-1\nsource_url = {serve(tmp / 'served')}/t.tar.gz\n" \
           f"source_filename = tiny-1.tar.gz\nsource_hash = {sha256(archive)}\n"
    wrap = {"git": f"[wrap-git]\nurl = {REPOSITORY}\nrevision = main\n", "file": wrap,
            "patched file": wrap + "patch_directory = tiny\n"}[kind]
    # Meson would wait half a minute between its tries.
    hurried = "import time; time.sleep = lambda seconds: None\n"
    app = project(host={"tools": "meson, ninja"}, build="PYTHONPATH=$PWD meson setup b", files={
        "meson.build": "project('a')\nsubproject('tiny')\n", "subprojects/tiny.wrap": wrap,
        "subprojects/packagefiles/tiny/meson.build": build, "sitecustomize.py": hurried})
    fixed(app, env=stand_in(tmp, REPOSITORY, tmp / "served"))
    assert "tiny is here" in app.log


@pytest.mark.parametrize("rule, cuda, tag", [("the CUDA samples", "12.6", "v11.8"),
                                             ("the samples of CUDA 13", "13.0", "v13.0")])
def test_the_samples_headers_are_fetched(project, tmp, rule, cuda, tag):
    commit(tmp / "samples", {"Common/helper_cuda.h": KERNEL})
    git(tmp / "samples", "tag", tag)
    app = project(cuda={"version": cuda, "arch": "80"}, build="nvcc -c k.cu -o /out/k.o",
                  files={"k.cu": "#include <helper_cuda.h>\n"})
    fixed(app, env=stand_in(tmp, "https://github.com/NVIDIA/cuda-samples.git", tmp / "samples"))
    assert (app.out / "k.o").exists(), rule


def test_pip_in_the_build_gets_its_package(project):
    app = project(host={"python": "3.12"}, build="pip install --retries 0 six")
    assert fixed(app) == ["[host] pip += six"]


@pytest.mark.parametrize("rule, command, words", [
    ("Bazel in the build", "bazel fetch", "ERROR: Error downloading [https://host.invalid/a.zip]"),
    ("cargo in the build", "mkdir -p /deps/cargo && CARGO_HOME=/tmp/cargo cargo vendor",
     "error: failed to get `libc` as a dependency of package `a v0.1.0`")])
def test_a_prefetch_is_only_proposed(project, rule, command, words):
    app = project(build="cat text; false", files={"text": words + "\n"})
    text = app.run("--fix", "--yes", status=1)
    assert f"prefetch = {command}" in text and "gives a step the network" in text, rule
    assert "prefetch" not in app.recipe.read_text()


@pytest.mark.parametrize("is_checkout, edit, version", [
    (True, "[project] git = yes", "4.5"), (False, "[env] SETUPTOOLS_SCM_PRETEND_VERSION = 1.2", "1.2")])
def test_a_version_from_git(project, is_checkout, edit, version):
    app = project("stamp-1.2", project={"source": "stamp-1.2"},
                  host={"python": "3.12", "pip": "setuptools-scm"},
                  build="python -c 'import setuptools_scm as s; print(s.get_version())' >/out/said",
                  files={"stamp-1.2/a": ""})
    if is_checkout:
        commit(app.dir / "stamp-1.2")
        git(app.dir / "stamp-1.2", "tag", "v4.5")
    assert fixed(app) == [edit] and (app.out / "said").read_text() == version + "\n"


def test_a_git_lfs_pointer_is_called_that(project):
    app = project(build="gcc a.c lib/libpre.a", files={"a.c": "int main() {}", "lib/libpre.a": POINTER})
    assert "cure       lib/libpre.a is a Git LFS pointer" in app.run(status=1)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="this host's git has no LFS")
def test_a_git_source_has_its_lfs_files(project, tmp):
    commit(tmp / "large", {".gitattributes": "*.bin filter=lfs -text\n"})
    git(tmp / "large", "lfs", "install", "--local")
    commit(tmp / "large", {"data.bin": "the real thing"})
    assert "oid sha256" in git(tmp / "large", "show", "HEAD:data.bin")
    app = project(project={"source": (tmp / "large").as_uri()}, build="cp data.bin /out/said")
    app.run()
    assert (app.out / "said").read_text() == "the real thing"


@pytest.mark.parametrize("host", [{"tools": "cmake 3.22, ninja"},
                                  {"python": "3.12", "pip": "cmake", "tools": "ninja"}], ids=["old", "pip"])
def test_other_cmakes_find_a_fetch_under_a_toolchain_file(project, little, host):
    app = project(host=host, build="cmake -B b -G Ninja --toolchain own.cmake", files={
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\n"
                          + content(f"GIT_REPOSITORY {REPOSITORY} GIT_TAG v1"),
        "own.cmake": ""})
    assert "[fetch tiny] rev = v1" in fixed(app, env=little) and "tiny is here" in app.log


PIPS_CMAKE = {"python": "3.12", "pip": "cmake", "tools": "ninja"}


@pytest.mark.parametrize("download", [
    "file(DOWNLOAD {url} ${{CMAKE_BINARY_DIR}}/tiny.tar.gz EXPECTED_HASH SHA256={hash})",
    'include(ExternalProject)\nExternalProject_Add(tiny URL {url} CONFIGURE_COMMAND "" BUILD_COMMAND "" '
    'INSTALL_COMMAND "")'], ids=["file", "project"])
def test_a_cmake_from_pip_gives_way_to_one_that_gets_plain_files(project, server, tmp, download):
    text = download.format(url=f"{server}/tiny-1.tar.gz", hash=sha256((tmp / "served/tiny-1.tar.gz").read_bytes()))
    app = project(**{**cmake(text), "host": PIPS_CMAKE})
    assert "A cmake from pip gets no plain files" in app.run(status=1)
    assert fixed(app)[-2:] == ["[host] tools += cmake", "[host] pip -= cmake"]


def test_a_file_that_a_cmake_from_pip_cannot_get_is_named(project, server):
    app = project(**{**cmake(f"file(DOWNLOAD {server}/word ${{CMAKE_BINARY_DIR}}/word)"), "host": PIPS_CMAKE,
                     "fetch word": {"source": f"{server}/word"}})
    assert app.run().count("a cmake from pip does not get [fetch word]") == 1
