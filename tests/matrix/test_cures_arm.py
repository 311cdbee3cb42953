"""What goes wrong when a project that was written on x86 meets an Arm cell."""
import pytest

from harness.arm import NEEDS_QEMU_IN_A_BOX

pytestmark = NEEDS_QEMU_IN_A_BOX

ARM = {"platform": "aarch64", "compiler": "gcc 14"}
FILES = {"a.c": "int main(void) { return 0; }\n", "sse.c": "#include <immintrin.h>\n",
         "cpuid.c": "#include <cpuid.h>\n", "sve.c": 'int main(void) { __asm__("ptrue p0.b"); }\n'}
X86_OBJECT = "$CC_FOR_BUILD -c a.c -o x.o"
CASES = {
    "code for x86 in an Arm cell": [
        ("gcc -m64 a.c", "-m64 is for x86"), ("gcc -msse4.2 -mavx2 a.c", "-msse4.2 is for x86"),
        ("gcc -march=x86-64-v3 a.c", "x86-64-v3 is for x86"), ("gcc sse.c", "immintrin.h is for x86"),
        ("gcc cpuid.c", "cpuid.h is for x86")],
    "a binary for x86 in an Arm cell": [
        (f"{X86_OBJECT}; gcc x.o", "x.o is for another processor"),
        (f"{X86_OBJECT}; $CC_FOR_BUILD -shared x.o -o libx.so; gcc a.c -L. -lx", "libx.so is for another processor")],
    "qemu's processor": [("gcc -march=armv9-a sve.c && ./a.out", "raise 'cpu' in [host]")],
    "LeakSanitizer under qemu": [("gcc -fsanitize=address a.c && ./a.out", "ASAN_OPTIONS = detect_leaks=0")],
}


@pytest.mark.parametrize("build, advice", [case for cases in CASES.values() for case in cases])
def test_the_failure_is_explained(project, build, advice):
    assert advice in project(files=FILES, host=ARM, build=build).run(status=1)


def test_a_higher_level_runs_its_instructions(project):
    app = project(files=FILES, host={**ARM, "cpu": "armv9-a"}, build="gcc sve.c -o /out/a", test="/out/a")
    assert "passed (under qemu)" in app.run()


def test_a_cure_is_applied_only_to_the_platform_that_needs_it(project):
    app = project(files=FILES, host={**ARM, "platform": "x86_64, aarch64", "cxx_runtime": "full"},
                  build="gcc -fsanitize=address a.c -o /out/a", test="/out/a")
    app.run("--fix")
    assert "[env *-aarch64]\nASAN_OPTIONS = detect_leaks=0" in (app.dir / "recipe.ini").read_text()
