"""The report's comparison of kernels, on made-up cubins and mock toolkits."""
import pytest

from harness.cubins import cubin, fatbin
from harness.memory import within
from harness.report import Report, read_tsv
from harness.samples import binaries

RELEASES = {"12.6.3": "12.6.85", "12.8.1": "12.8.93"}


@pytest.fixture
def matrix(project, site):
    """Makes a project whose two toolkits "build" the files in the folders 126 and 128."""
    for label, version in RELEASES.items():
        site.add_mock_toolkit(label, version)

    def create(files, build="cp ${cuda_nodot}/* /out", cuda=(), **sections):
        return project(cuda={"version": "12.6, 12.8", "arch": "none", **dict(cuda)},
                       host={"compiler": "gcc 13"}, nvidia=site, files=files, build=build, **sections)
    return create


def test_only_like_is_compared_with_like(matrix):
    name = '<script>"&lt;'
    app = matrix({
        "126/a/k.cubin": cubin({name: 32}), "128/a/k.cubin": cubin({name: 64}),
        "126/b/k.cubin": cubin({name: 32, "moved": 32}), "128/b/k.cubin": cubin({name: 32}),
        "128/b/other.cubin": cubin({"moved": 255}),
        "126/b/arch.cubin": cubin({"k": 32}), "128/b/arch.cubin": cubin({"k": 255}, arch=90),
    }, build="cp ${cuda_nodot}/${kind}/* /out", matrix={"kind": "a, b"})
    app.run()
    report = Report(app)
    assert f"{name} sm_80 in k.cubin With 12.8 it takes 64 registers, so an SM holds 32 warps, " \
        "down from 64" in report.text("glibc2.28-kinda")
    assert "script" not in report.tags
    assert report.text("glibc2.28-kindb").startswith(
        "No kernel got worse with a newer CUDA. Not compared: 4 whose name")


def test_a_rebuilt_cell_is_read_again_and_a_single_cell_is_not_read(matrix):
    app = matrix({"126/k.cubin": cubin({"k": 32}), "128/k.cubin": cubin({"k": 32})})
    app.run("--only", "cuda12.6*")
    assert not list(app.dir.glob("cudabox-out/*/kernels.tsv"))
    app.run()
    assert "No kernel got worse" in Report(app).text("Kernels")
    (app.dir / "128/k.cubin").write_bytes(cubin({"k": 128}))
    app.run()
    assert "1 of 1 kernel got worse" in Report(app).text("Kernels")


def test_fifty_thousand_kernels_make_a_small_page_in_little_memory(matrix):
    def many(registers):
        return cubin({f"_Z1kILi{n}EEvPi": registers for n in range(50000)})
    app = matrix({"126/k.cubin": many(32), "128/k.cubin": many(40)})
    within(200_000_000, app, "run")
    report = Report(app)
    assert "50000 of 50000 kernels got worse" in report.text("Kernels")
    assert "49800 more are in each cell's kernels.tsv" in report.text("Kernels")
    assert len(report.source) < 150_000
    assert len(read_tsv(app.folder("cuda12.8*") / "kernels.tsv")) == 50000


def test_a_symbol_that_demangles_without_end_is_shown_as_it_is(matrix):
    # Each parameter is a pair of the one before.
    endless = "_Z1k1PIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    app = matrix({f"{cuda}/k.cubin": cubin({endless: 32}) for cuda in (126, 128)})
    within(200_000_000, app, "run")
    assert endless[:50] in Report(app).text("Kernels")


def test_nvidias_kernels_are_left_out_even_when_linked_in(matrix, site):
    for label in RELEASES:
        site.add_component(label, "libcurand", "10.3",
                           {"lib/libcurand_static.a": (binaries() / "mixed.a").read_bytes()})
    app = matrix({"own": fatbin(cubin({"own": 32})),
                  "own.s": '.section .nv_fatbin,"a"\n.incbin "own"\n'},
                 cuda={"libraries": "curand-static"}, build="""
        ar x $CUDA_HOME/lib64/libcurand_static.a k.o
        gcc -shared own.s k.o -o /out/libown.so
        gcc -shared own.s -Wl,-soname,libcublas.so.12 -o /out/libcublas.so.12""")
    app.run()
    assert [(row["output"], row["name"]) for row in read_tsv(
        app.folder("cuda12.8*") / "kernels.tsv")] == [("libown.so", "own")]

    # A folder from elsewhere may lack what tells them apart.
    for name in ("library-code.json", "kernels.tsv"):
        (app.folder("cuda12.8*") / name).unlink()
    app.run()
    assert "its kernels cannot be told from NVIDIA's" in Report(app).text("Kernels")
