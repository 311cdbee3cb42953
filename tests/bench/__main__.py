"""python -m bench [NAME...]: measures cudabox beside its peers, and prints a Markdown table."""
import pathlib
import sys
import tempfile

from harness.paths import CACHE

from . import building, caching, daily, fetching, locking, scaling, sharing, starting, threads

BENCHES = {function.__name__: function for function in (
    fetching.cold, starting.shell, starting.execute, scaling.unchanged, building.builds,
    threads.threads, caching.rebuild, caching.pythons, caching.edits,
    daily.build, daily.large_build, building.shim, fetching.second, fetching.memory, fetching.xz,
    scaling.files, scaling.cells, sharing.shared_cell, locking.torch)}


def main():
    print("| Work | cudabox | Beside | Ratio | Aim | Met |\n" + "| --- " * 6 + "|")
    for name in sys.argv[1:] or BENCHES:
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            for row in BENCHES[name](pathlib.Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)


main()
