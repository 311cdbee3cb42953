"""Timing commands side by side."""
import os
import subprocess
import time


def command(argv, env=None, cwd=None):
    """Something to time. It returns the peak memory of its largest process."""
    argv, env = list(map(str, argv)), env and {name: str(value) for name, value in env.items()}

    def run():
        process = subprocess.Popen(argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL,
                                   stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        said = process.stderr.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0, (argv, said.decode())
        return usage.ru_maxrss * 1024
    return run


def cudabox(project, *arguments):
    return command([*project.command, *arguments], project.env, project.dir)


def fastest(rounds, *commands, before=lambda: None):
    """They take turns, so that a busy moment hurts all alike. The first round only warms up."""
    times = [[] for _ in commands]
    for _ in range(rounds + 1):
        for run, taken in zip(commands, times):
            before()
            start = time.perf_counter()
            run()
            taken.append(time.perf_counter() - start)
    return [min(taken[1:]) for taken in times]


def seconds(value):
    return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"


def megabytes(value):
    return f"{value / 1e6:.0f} MB"


def row(work, ours, peer, theirs, most=None, unit=seconds):
    verdict = ["", ""] if most is None else [f"{most}", "yes" if ours <= most * theirs else "no"]
    return [work, unit(ours), f"{peer}: {unit(theirs)}", f"{ours / theirs:.2f}", *verdict]
