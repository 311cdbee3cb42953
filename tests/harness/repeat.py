"""Building tests/projects/repeat twice, with all that should not matter changed in between."""
import os
import shutil

from .project import Project, output_of

SYSTEMS = {
    "make": {"build": "make -j$JOBS"},
    "cmake": {"configure": "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo",
              "build": "cmake --build build", "install": "cmake --install build --prefix /out"},
}


def first_build(project, version, system, **more):
    app = project(copy="repeat", cuda=version, build=SYSTEMS[system],
                  host={"tools": "cmake, ninja"} if system == "cmake" else {}, **more)
    app.run("-j3")
    program = next(app.out.rglob("program"))
    assert output_of(program) == f"Jan  1 2000 00:00:00 1 2 {system}\n"
    return app


def second_build(first):
    """Another folder, file order, file times, user, umask, zone, locale, -j, cores and store."""
    second = Project(first.dir.parent / "elsewhere/an öther folder")
    second.dir.mkdir(parents=True)
    for path in sorted(first.dir.iterdir(), reverse=True):
        if path.is_file():
            os.utime(shutil.copy(path, second.dir), (1234567890, 1234567890))
    second.env.update(first.env, TZ="Asia/Kathmandu", LC_ALL="tr_TR.UTF-8", SOURCE_DATE_EPOCH="1")
    second.own_store()
    second.as_ordinary_user()
    second.command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *second.command]
    second.run("-j1", "--locked", "--offline", umask=0o027)
    return second


def assert_same(first, second):
    assert second.manifest["outputs"] == first.manifest["outputs"]
    assert (second.cell / "manifest.json").read_bytes() == \
        (first.cell / "manifest.json").read_bytes()
    assert len(first.manifest["outputs"]) >= 4
