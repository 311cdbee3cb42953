"""How much memory cudabox takes."""
import sys

# In a process of its own, since a child starts out with the peak of the one that forked it.
MEASURE = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, file=sys.stderr)
sys.exit(status)"""


def within(limit, app, *arguments, **options):
    """As app.cudabox(), but none of its processes may reach that many bytes."""
    command, app.command = app.command, [sys.executable, "-c", MEASURE, *app.command]
    done = app.cudabox(*arguments, **options)
    app.command = command
    assert int(done.stderr.split()[-1]) < limit
    return done
