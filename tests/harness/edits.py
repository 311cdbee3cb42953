"""Random edits of a small project, to hold compiles through the cache against compiles without."""
import random
import shlex

LOG = "/var/cache/cudabox/log"
# For a recipe's [env], so that all its cells and shells add to one log.
LOGGED = {"CUDABOX_COMPILE_LOG": LOG}
HITS = f"(cat {LOG} 2>/dev/null || true) | awk '/: hit$/ {{ n++ }} END {{ print n + 0 }}'"

SOURCE = r"""#include "value.h"
#include <shadowed.h>
#include <linked.h>
#if __has_include("optional.h")
#include "optional.h"
#endif
#if WARN % 2
#warning an odd one
#endif
#define DIRECTIVE(name, file) "." #name " \"" file "\"\n"
__asm__(".section .rodata\n" DIRECTIVE(IncBin, "data.bin") DIRECTIVE(INCLUDE, "more.s") ".text\n");
int values[] = {VALUE, SHADOWED, LINKED, FLAG};
#ifdef __CUDA_ARCH__
#include "device.h"
#else
#define DEVICE 0
#endif
#ifdef __CUDACC__
__global__ void kernel(int *p) { *p = DEVICE + VALUE; }
#endif
"""
FILES = {
    "value.h": "#define VALUE 0\n", "last/shadowed.h": "#define SHADOWED 0\n",
    "last/data.bin": "data 0\n", "more.s": ".byte 0\n", "device.h": "#define DEVICE 0\n",
    "flags": "-DFLAG=0\n", "unread.h": "", "one/linked.h": "#define LINKED 1\n",
    "two/linked.h": "#define LINKED 2\n",
}
START = """ln -s one link
WARN=0
# The new file has the old one's size, time and inode.
sly() { touch -r "$1" /tmp/time; echo "$2" >"$1"; touch -r /tmp/time "$1"; }
"""
# @ is a digit. There are few of them, so that old states come back.
EDITS = [
    "echo '#define VALUE @' >value.h",
    "sly value.h '#define VALUE @'",
    "echo '#define DEVICE @' >device.h",
    "echo 'data @' >last/data.bin",
    "sly last/data.bin 'data @'",
    "if [ -e data.bin ]; then rm data.bin; else echo 'near @' >data.bin; fi",
    "sly more.s '.byte @'",
    "if [ -e first ]; then rm -r first; else mkdir first; echo '#define SHADOWED 1@' >first/shadowed.h; fi",
    "if [ -e optional.h ]; then rm optional.h; else echo 'int optional = @;' >optional.h; fi",
    "if [ $(readlink link) = one ]; then ln -sfn two link; else ln -sfn one link; fi",
    "sly flags -DFLAG=@",
    "WARN=@",
    "export CPATH=/tmp/@",
    "sed -i '1i // @' $source",
    "echo 'not a number' >more.s; compile; echo '.byte @' >more.s",
]
# After any of these, the compile must be a hit.
IDLE_EDITS = ["true", "touch value.h $source", "echo @ >unread.h", "rm -f a.o a.d", "echo @ >a.o",
              "cp value.h copy; mv copy value.h"]


def logged(app):
    """The outcomes of the compiles so far, by source."""
    outcomes = {}
    first = app.json("plan")["cells"][0]["name"]
    for line in app.cudabox("shell", "--only", first, "--", "cat", LOG).stdout.splitlines():
        source, outcome = line.split(": ", 1)
        outcomes.setdefault(source.rsplit("/")[-1], []).append(outcome)
    return outcomes


def assert_is_seen(app, command, start, change):
    """The command, which writes a.o, hits until the change and then gives other bytes."""
    hashed = f"{command}; sha256sum <a.o"
    first, again, changed, hits = app.shell(
        f"{start}; {hashed}; {hashed}; {change}; {hashed}; {HITS}").splitlines()
    assert first == again != changed
    assert hits == "1"


def script_of(compiler, source, edits):
    """Prints, for each compile, its status, its messages and its outputs' hashes."""
    response = "-optf flags" if compiler == "nvcc" else "@flags"
    assembler = "-Xcompiler=-Xassembler,-Ilast" if compiler == "nvcc" else "-Wa,-Ilast"
    lines = [START, f"""source={source}
        compile() {{
            status=0
            {compiler} {response} -DWARN=$WARN -Ifirst -Ilast -Ilink {assembler} -g -MD -MF a.d \\
                -c $source -o a.o >/tmp/said 2>&1 || status=$?
            sed 's,/tmp/[^ :]*,TEMPORARY,g' /tmp/said
            if [ $status = 0 ]; then sha256sum a.o a.d; else echo failed; fi
        }}
        compile"""]
    for edit in edits:
        lines += [f"echo {shlex.quote('== ' + edit)}", edit, "compile",
                  f"[ ! -w /var/cache/cudabox ] || {HITS} >>hits"]
    return "\n".join(lines)


def assert_cache_is_faithful(project, compiler, seed, rounds, **sections):
    """Each round makes every kind of edit once, in a random order. Returns the edits and the hits."""
    chance = random.Random(seed)
    kinds = [kind for _ in range(rounds)
             for kind in chance.sample(EDITS + IDLE_EDITS, len(EDITS + IDLE_EDITS))]
    edits = [kind.replace("@", str(chance.randrange(3))) for kind in kinds]
    source = "a.cu" if compiler == "nvcc" else "a.c"
    said = {}
    for cache in ("no", "yes"):
        app = project(f"cache-{cache}", build={"cache": cache, "build": "true"}, env=LOGGED,
                      files={**FILES, source: SOURCE, "edits.sh": script_of(compiler, source, edits)},
                      **sections)
        said[cache] = app.shell(". ./edits.sh")
    assert said["yes"] == said["no"]
    assert said["no"].count("failed") == rounds

    hits = [0, *map(int, (app.dir / "hits").read_text().split())]
    missed = [edit for kind, edit, before, after in zip(kinds, edits, hits, hits[1:])
              if kind in IDLE_EDITS and after == before]
    assert not missed and hits[-1] >= rounds * len(IDLE_EDITS)
    return len(edits), hits[-1]
