"""kill -9 at any moment of `cudabox build` costs at most the tree."""
import itertools
import shutil
import signal

from harness.daily import Build, part, with_make
from harness.paths import tool
from harness.project import write_files


def test_the_next_build_is_right_after_any_moment(project):
    app = project(**with_make(configure="cat src/* >/build/seen",
                              build="sed -i 's/return/return 100 +/' src/*.c; make"))
    library = shutil.copy(tool("kill_at.so"), app.dir.parent)
    Build(app)
    Build(app)
    # Each round is a real build, so it takes every third moment.
    for number in itertools.count(1, 3):
        [old] = app.dir.glob("src/*")
        old.unlink()
        write_files(app.dir, {f"src/part{number}.c": part(number)})
        ended = app.cudabox("build", env={"LD_PRELOAD": library, "KILL_AT": number}, status=None,
                            start_new_session=True)
        assert Build(app).says == str(100 + number), number
        assert [path.read_text() for path in app.dir.glob("src/*")] == [part(number)]
        if ended.returncode != -signal.SIGKILL:
            assert ended.returncode == 0 and number > 1, ended.stderr
            return
