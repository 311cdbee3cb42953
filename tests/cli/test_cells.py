"""A run of many cells: scheduling, the table and the reports."""
import html.parser
import re
import xml.etree.ElementTree

import pytest

from harness.project import read_json, wait_until
from harness.terminal import Terminal

RELEASES = {"12.6.3": "12.6.85", "12.8.1": "12.8.93", "12.9.1": "12.9.86", "13.0.2": "13.0.88"}
NASTY = "<script>alert(1)</script> ]]> | `x` [a](https://b.invalid) ``` </pre> &amp;"


def results(app, *arguments, **options):
    return {cell["name"].split("-")[-1]: cell["result"]
            for cell in app.json("run", *arguments, **options)["cells"]}


@pytest.fixture
def ranged(project, site):
    for label, version in RELEASES.items():
        site.add_mock_toolkit(label, version)
    for component in ("cuda_crt", "libnvvm"):
        site.add_component("13.0.2", component, "13.0.88", {})
    return project(cuda={"version": "12.6..13.0", "arch": "none"},
                   host={"compiler": "gcc 13"}, nvidia=site, files={
        "a.c": f"#if CUDA >= 130\n#error {NASTY}\n#endif\nint main() {{}}\n"},
        build="printf 'bytes \\377\\001\\n'; gcc -DCUDA=${cuda_nodot} -o /out/a a.c")


def test_the_table_gives_the_first_error_and_where_the_range_breaks(ranged):
    said = ranged.run(status=1)
    assert re.search(r"cuda12.9-gcc13-glibc2.28 +passed +[\d.]+s\n", said)
    assert re.search(r"cuda13.0-gcc13-glibc2.28 +failed +[\d.]+s +build: a.c:2:2: error: ", said)
    assert "builds up to 12.9, fails from 13.0\n3 passed, 1 failed in" in said
    assert "3 up to date, 1 failed" in ranged.run(status=1)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_log_text_stays_text_in_every_report(ranged, tmp):
    (tmp / "summary").write_text("earlier\n")
    ranged.run(status=1, env={"GITHUB_STEP_SUMMARY": tmp / "summary"})
    out = ranged.dir / "cudabox-out"

    suite = xml.etree.ElementTree.parse(out / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "1")
    assert NASTY in suite.find("testcase/failure").get("message")

    page = Page((out / "report.html").read_text())
    assert NASTY in page.text and r"bytes \xff\x01" in page.text and "script" not in page.tags
    assert len(page.links) == 4 and all(link.startswith("#cuda") for link in page.links)

    markdown = (out / "report.md").read_text()
    assert (tmp / "summary").read_text() == "earlier\n\n" + markdown.replace("../a.c", "a.c")
    [row] = [line for line in markdown.splitlines() if line.startswith("| `cuda13.0")]
    assert len(re.findall(r"(?<!\\)\|", row)) == 5 and "<" not in row and r"\[a\]" in row
    assert all(line.startswith("    ") for line in markdown.splitlines() if "<script" in line)


def test_a_cell_that_cannot_be_fetched_stops_no_other(ranged, site):
    next(site.dir.glob("**/cuda_nvcc*12.8.93*")).unlink()
    cells = ranged.json("run", status=3)["cells"]
    assert [cell["result"] for cell in cells] == ["passed", "error", "passed", "failed"]


def test_a_download_does_not_hold_up_the_cells_that_are_ready(ranged, site, serve):
    server = ranged.env["CUDABOX_NVIDIA_URL"] = serve(site.dir)
    first = ranged.dir / "cudabox-out/cuda12.6-gcc13-glibc2.28/manifest.json"
    server.misbehave("*cuda_nvcc*12.8.93*", lambda _: wait_until(first.exists, "a cell") and None)
    assert "2 passed" in ranged.run("--only", "cuda12.[68]*", env={"CUDABOX_TIMEOUT": 600})


def test_axes_globs_exclude_may_fail_and_only(project):
    app = project(matrix={"kind": "a, b, c, d", "exclude": "*kindd", "may_fail": "*kindb"},
                  env={"WORD": "plain-${kind}"}, build="echo $WORD >/out/word",
                  extra="[env *kindc]\nWORD = special\n[build *kindb]\nbuild = false\n")
    assert results(app, "--only", "*kinda") == {"kinda": "passed"}
    assert results(app) == {"kinda": "up to date", "kindb": "failed", "kindc": "passed"}
    assert (app.folder("*kinda") / "out/word").read_text() == "plain-a\n"
    assert (app.folder("*kindc") / "out/word").read_text() == "special\n"


def test_fail_fast_stops_the_rest(project):
    app = project(matrix={"n": "1, 2, 3"}, build="test ${n} != 1 && sleep 1000")
    assert results(app, "--fail-fast", "-j2", status=1) == \
        {"n1": "failed", "n2": "skipped", "n3": "skipped"}


@pytest.mark.parametrize("jobs, cells", [(5, "1, 2"), (1, "1, 2, 3")])
def test_each_cell_is_told_of_all_the_jobs(project, jobs, cells):
    app = project(matrix={"n": cells}, build="nproc >/out/jobs")
    app.run("-j", jobs)
    folders = sorted(app.dir.glob("cudabox-out/gcc*"))
    assert len(folders) == len(cells.split())
    assert {read_json(folder / "run.json")["jobs"] for folder in folders} == {jobs}
    assert {int((folder / "out/jobs").read_text()) for folder in folders} == {jobs}


def test_cells_run_side_by_side_under_a_live_status(project):
    app = project(matrix={"n": "1, 2"}, build="echo working on ${n}; sleep 1000")
    with Terminal(app, "run", "-j2") as terminal:
        terminal.expect(r"0 of 2 cells done.*\n.*-n1 +build .*working on 1.*\n.*working on 2")
        terminal.type("\x03")
        assert terminal.finish() < 0
