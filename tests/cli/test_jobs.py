"""The compiles of a run share one budget of jobs, and of memory."""
import pytest

from harness.jobs import AMPLE, FILES
from harness.project import KERNEL
from harness.terminal import Terminal

# Stands for the compiler proper. It stays until $WANTED are running, and notes how many are.
CROWD = """#!/bin/bash
cd "${CUDABOX_RUN_DIR:-/run/cudabox-run}"
mkdir -p crowd; : >crowd/$1
until [ -e met ] || [ $(ls crowd | wc -l) -ge $WANTED ]; do sleep 0.02; done
sleep 0.1
ls crowd | wc -l >>"$OLDPWD/counts"
: >met
rm crowd/$1
"""
ALL_FILES = {**FILES, "crowd": CROWD, "a.c": "int a;\n", "a.cu": KERNEL, "b.cpp": ""}


def crowd(wanted, name="", before=""):
    """Starts five compiles at once, and prints the most that ran together."""
    return f"""{AMPLE}{before}
for i in 1 2 3 4 5; do WANTED={wanted} gcc -wrapper bash,crowd,{name}$i -S a.c & done; wait
test $(wc -l <counts) = 5
sort -n counts | tail -1"""


@pytest.mark.parametrize("isolation", ["namespaces", "paths"])
def test_the_compiles_of_all_cells_take_turns_with_all_jobs(project, isolation):
    app = project(matrix={"n": "1, 2"}, files=ALL_FILES, build=crowd(3, "${n}-") + " >/out/most")
    app.run("-j3", "--isolation", isolation)
    assert max(int(path.read_text()) for path in app.dir.glob("cudabox-out/*/out/most")) == 3


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_shell_keeps_to_its_jobs(project, jobs):
    assert project(files=ALL_FILES).shell(crowd(jobs), "-j", jobs) == f"{jobs}\n"


def test_build_verify_and_used_recipes_keep_to_their_jobs(project):
    script = crowd(2) + " | grep -x 2 >/out/most"
    used = project("used", files=ALL_FILES, build=script)
    used.cudabox("build", "-j2")
    used.run("-j2")
    used.cudabox("verify", used.cell, "-j2")
    project(extra="[use other]\nrecipe = ../used/recipe.ini\n").run("-j2")


def test_tests_side_by_side_get_a_share_of_the_jobs(project):
    app = project(matrix={"n": "1, 2"}, test="echo cores: $(nproc)")
    app.run("-j6")
    logs = [path.read_text() for path in app.dir.glob("cudabox-out/*/build.log")]
    assert len(logs) == 2 and all("\ncores: 3\n" in log for log in logs)


def test_cells_with_a_compiler_that_takes_no_turns_get_a_share_of_the_jobs(project):
    app = project(matrix={"n": "1, 2"}, host={"tools": "rust"}, build="echo $JOBS >/out/jobs")
    app.run("-j6")
    assert [path.read_text() for path in app.dir.glob("cudabox-out/*/out/jobs")] == ["3\n", "3\n"]


NEVER_STUCK = {
    "a compiler that starts another": """echo 'env -i PATH=$PATH gcc -c a.c -o inner.o; "$@"' >outer
        gcc -wrapper bash,outer -c a.c; test -s inner.o""",
    "a pipe between compilers": "seq -f 'int a%g;' 20000 >big.c; gcc -S -o - big.c | gcc -xassembler -c -",
    "a compile for each line of another": """seq -f 'int a%g;' 20000 >big.c
        gcc -E big.c | { read -r _; gcc -c a.c; cat >/dev/null; }""",
    "warnings that nobody reads yet": """seq -f '#warning %g' 3000 >loud.c
        gcc -c loud.c 2>&1 | { read -r _; gcc -c a.c; tail -5 | grep 3000; }""",
    "a holder that is killed": """mkfifo in; echo 'echo >in; exec sleep 1000' >stay
        gcc -wrapper bash,stay -S a.c & read -r _ <in; kill -9 $!; gcc -c a.c""",
}


@pytest.mark.parametrize("case", NEVER_STUCK)
def test_one_job_is_enough_for(project, case):
    assert project(files=ALL_FILES).shell(NEVER_STUCK[case] + "; echo done", "-j1").endswith("done\n")


# A cgroup is looked at only if cudabox has found one, so the budget is made to name one.
IN_CGROUP = r"printf '4\0/some/cgroup\0' >/run/cudabox-run/budget; "


@pytest.mark.parametrize("memory, most", [
    ("echo 'MemAvailable: 1 kB' >meminfo", 1),
    ("printf 'MemFree: 1 kB\\nCached: 1 kB\\n' >meminfo", 1),
    (IN_CGROUP + "echo 90000000000 | tee memory.max >memory.current", 1),
    (IN_CGROUP + "echo 90000000000 | tee memory.limit_in_bytes >memory.usage_in_bytes", 1),
    (IN_CGROUP + "echo 90000000000 | tee memory.max >memory.current; "
     "echo inactive_file 80000000000 >memory.stat", 4),
])
def test_compiles_are_held_back_while_memory_is_short(project, memory, most):
    assert project(files=ALL_FILES).shell(crowd(most, before=memory), "-j4") == f"{most}\n"


# As the kernel would, it kills the first $KILLS compilers. It counts them unless the user is meant.
KILLER = """echo >>attempts
[ $(wc -l <attempts) -le $KILLS ] || exec "$@"
[ -n "$BY_USER" ] || echo oom_kill $(wc -l <attempts) >vmstat
kill -9 $$
"""


def killed(project, settings):
    return project(files={**ALL_FILES, "killer": KILLER},
                   build=f"{AMPLE}trap 'echo attempts: $(wc -l <attempts)' EXIT\n"
                         f"{settings} gcc -wrapper bash,killer -S a.c")


def test_a_compile_that_was_killed_for_memory_runs_again_and_the_run_says_so(project):
    app = killed(project, "KILLS=1")
    assert "note       memory ran out for a.c, which then passed alone" in app.run("-j2")
    assert "\nattempts: 2\n" in app.log and "Killed" not in app.log


@pytest.mark.parametrize("settings, attempts", [("KILLS=2", 2), ("KILLS=1 BY_USER=yes", 1)])
def test_it_runs_again_only_once_and_never_if_the_user_killed_it(project, settings, attempts):
    app = killed(project, settings)
    said = app.run("-j2", status=1)
    assert "A program was killed" in said and "passed alone" not in said
    assert f"\nattempts: {attempts}\n" in app.log and app.log.count("Killed signal") == 1


def test_the_second_attempt_waits_until_it_is_alone(project):
    # The neighbour stays until the first attempt is over, and the second fails if it is still there.
    neighbour = "mkdir busy; until grep -q 1 vmstat; do sleep 0.02; done; sleep 0.3; rmdir busy"
    app = project(files={**ALL_FILES, "killer": KILLER, "neighbour": neighbour})
    assert app.shell(f"""{AMPLE}gcc -wrapper bash,neighbour -S a.c &
        until [ -e busy ]; do sleep 0.02; done
        KILLS=1 gcc -wrapper bash,killer,bash,-c,'test ! -e busy' -S a.c 2>&1""", "-j2") == \
        "cudabox: memory ran out for a.c, which then passed alone\n"


THREADS = {
    "-c a.cu": "3",
    "-dc -G a.cu": "3",
    "-x cu -c b.cpp": "3",
    "a.cu": "3",
    "-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_86,code=[sm_86,compute_86] -c a.cu": "2",
    "--threads=2 -c a.cu": "2",
    "-t1 -c a.cu": "",
    "-arch=sm_80 -c a.cu": "",
    "-c b.cpp": "",
    "-ptx a.cu": "",
    "-rdc=true a.cu": "",
    "--keep -c a.cu": "",
    "-Xptxas -O3,-v -c a.cu": "",
    "--time=times -c a.cu": "",
}


@pytest.fixture
def threads_for(project):
    app = project(cuda={"version": "12.6", "arch": "70, 75, 80+ptx"}, files=ALL_FILES)

    def ask(commands, jobs, before=""):
        lines = [f": >threads; ONLY_LOOK=yes nvcc -ccbin ./spy {command} &>/dev/null || :; "
                 "echo $(sort -u threads)" for command in commands]
        return app.shell("\n".join([AMPLE, "chmod +x spy", before, *lines]), "-j", jobs).splitlines()
    return ask


def test_nvcc_gets_a_thread_for_each_arch_where_that_is_safe(threads_for):
    assert dict(zip(THREADS, threads_for(THREADS, 8))) == THREADS


NEIGHBOUR = """mkfifo in; echo 'echo >in; exec sleep 1000' >stay
gcc -wrapper bash,stay -S a.c &>/dev/null & read -r _ <in"""
# Room for two threads of the 500 MB that are guessed at first.
LITTLE = "echo 'MemAvailable: 1000000 kB' >meminfo\n"


@pytest.mark.parametrize("jobs, before, threads", [
    (1, "", ""), (2, "", "2"), (3, NEIGHBOUR, "2"), (8, LITTLE, "2"), (8, LITTLE + NEIGHBOUR, "")])
def test_threads_take_only_idle_jobs_and_free_memory(threads_for, jobs, before, threads):
    assert threads_for(["-c a.cu"], jobs, before) == [threads]


def test_a_compile_that_is_suspended_in_a_shell_holds_up_no_other(project):
    app = project(files={"a.c": "", "stay": "echo has$((1 + 1))begun; exec sleep 1000"})
    with Terminal(app, "shell", "-j1") as terminal:
        terminal.type("gcc -wrapper bash,stay -c a.c\n")
        terminal.expect("has2begun")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("gcc -c a.c && echo has$((1 + 1))ended; kill -9 %1\n")
        terminal.expect("has2ended")
