"""The cures for code and toolkits: each is applied, and the real compilers then pass."""
import re

import pytest

from harness.project import KERNEL, commit, git

MAIN = "int main() {}\n"
CUDA = {"cuda": "12.6"}
CUDA_13 = {"cuda": "13.0"}
GCC_15 = {"host": {"compiler": "gcc 15"}}
CALLS_ACROSS = {"a.cu": "__device__ int one() { return 1; }\n",
                "b.cu": "__device__ int one();\n__global__ void k(int *p) { *p = one(); }\n" + MAIN}
LAUNCHES = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }\n" + MAIN
ATOMIC = "__global__ void k(double *p) { atomicAdd(p, 1.0); }\n"
NO_CSTDINT = "#include <string>\nstd::uint32_t number;\n"
HOST_LINK = "-L$CUDA_HOME/lib64 -lcudart"


def cu(source, flags="", **sections):
    return {"files": {"a.cu": source}, "build": f"nvcc -c a.cu {flags}", **CUDA, **sections}


def cxx(source, flags="", **sections):
    return {"files": {"a.cc": source}, "build": f"g++ -c a.cc {flags}", **sections}


def c(source, flags="", **sections):
    return {"files": {"a.c": source}, "build": f"gcc -c a.c {flags}", **sections}


def ptx(instruction, **sections):
    return cu(f'__global__ void k() {{ asm volatile("{instruction};"); }}', **sections)


def cmake(body, languages="NONE", files=None, least="3.20", tools="cmake, ninja", **sections):
    text = f"cmake_minimum_required(VERSION {least})\nproject(a {languages})\n{body}\n"
    return {"files": {"CMakeLists.txt": text, **(files or {})}, "host": {"tools": tools},
            "build": {"configure": "cmake -B b -G Ninja", "build": "cmake --build b"}, **sections}


def needs_gcc(major, **sections):
    return cxx(f'#if __GNUC__ < {major}\n#error "GCC {major} or newer is required"\n#endif\n', **sections)


# The rule, the recipe's sections, and what the advice and then the recipe have.
APPLIED = [
    ("a policy that CMake 4 dropped", cmake("cmake_policy(SET CMP0026 OLD)"), "cmake <4"),
    ("a feature newer than the arch", cu(ATOMIC), "arch = 60+ptx"),
    ("a feature newer than the arch", cu("#include <mma.h>\nusing namespace nvcuda;"), "arch = 70+ptx"),
    ("a feature newer than the arch", cu("__global__ void k(int *p) { *p = __dp4a(*p, 2, 3); }"), "arch = 61+ptx"),
    ("a feature newer than the arch", cu("#include <cuda/barrier>"), "arch = 70+ptx"),
    ("a feature newer than the arch", ptx("cp.async.commit_group"), "arch = 80+ptx"),
    ("a feature newer than the arch", ptx("wgmma.fence.sync.aligned"), "arch = 90a"),
    ("half precision newer than the arch",
     cu("#include <cuda_fp16.h>\n__global__ void k(half2 *p) { *p = __hfma2(*p, *p, *p); }"), "arch = 53+ptx"),
    ("a feature newer than the project's own arch",
     cu(ATOMIC, "-arch=sm_52", cuda={"version": "12.6", "arch": "80"}), "force_arch = yes"),
    ("arch not in this toolkit", cu(KERNEL, "-arch=sm_35"), "force_arch = yes"),
    ("warp functions without a mask",
     cu("__global__ void k(int *p) { *p = __shfl(*p, 1); }", cuda="12.9"), "arch = 60+ptx"),
    ("no separate compilation",
     {"files": {**CALLS_ACROSS, "Makefile": "a: a.o b.o\n\tnvcc -o a $^\n%.o: %.cu\n\tnvcc -c $<\n"},
      "build": "make", **CUDA}, "-rdc=true"),
    ("no separate compilation in CMake",
     cmake("add_executable(a a.cu b.cu)", "CUDA", CALLS_ACROSS, **CUDA), "SEPARABLE_COMPILATION=ON"),
    ("no device link in CMake",
     cmake("add_library(k k.cu)\ntarget_compile_options(k PRIVATE -rdc=true)\n"
           "add_executable(a a.cc)\ntarget_link_libraries(a k)", "CXX CUDA",
           {"k.cu": KERNEL + "void f() {}", "a.cc": "void f();\nint main() { f(); }"}, **CUDA),
     "RESOLVE_DEVICE_SYMBOLS=ON"),
    ("no device runtime in the host's link",
     cu(LAUNCHES, build=f"nvcc -dc a.cu; nvcc -dlink a.o -o l.o; g++ a.o l.o {HOST_LINK}"), "-lcudadevrt"),
    ("no device runtime in the device link",
     cu(LAUNCHES, build="nvcc -rdc=true -cudadevrt none a.cu"), "-lcudadevrt"),
    ("a kernel that waits for its children",
     cu("__global__ void k() { cudaDeviceSynchronize(); }", "-rdc=true"), "-DCUDA_FORCE_CDP1"),
    ("gcc's LTO on device code",
     {"files": {"a.cu": KERNEL + MAIN, "b.cu": "__global__ void other() {}"},
      "build": "nvcc -Xcompiler -flto a.cu b.cu", **CUDA}, "-fno-lto"),
    ("device LTO only in the objects",
     cu(KERNEL + MAIN, build="nvcc -dc -gencode arch=compute_50,code=lto_50 a.cu; nvcc a.o"), "-Xnvlink=-dlto"),
    ("device lambdas", cu("void f() { [] __device__ () {}; }"), "--extended-lambda"),
    ("constexpr functions in device code",
     cu("constexpr int f(int a) { return a; }\n__global__ void k(int *p) { *p = f(*p); }"), "-relaxed-constexpr"),
    ("a warning of the host compiler as an error",
     cxx("void f(int a) { int b; }", "-Wall -Wextra -Werror -Werror=unused-variable"), "-Wno-error=unused-variable"),
    ("a warning of the host compiler as an error",
     cu("void f(int a) {}", "-Xcompiler -Wextra,-Wall,-Werror"), "-Wno-error=unused-parameter"),
    ("a warning without a name as an error", c("#define A 1\n#define A 2\n", "-Werror"), "-Wno-error"),
    ("a warning of nvcc as an error", cu("__global__ void k() { int a; }", "-Werror all-warnings"), "FLAGS = -w"),
    ("a library that needs a newer C++", cu("#include <thrust/pair.h>", "-std=c++14", **CUDA_13), "-std=c++17"),
    ("what C++17 removed", cu("void f() throw(int);"), "-std=c++14"),
    ("what C++17 removed", cxx("void f() throw(int);"), "-std=gnu++14"),
    ("the register keyword", cxx("void f() { register int a; }", "-pedantic-errors"), "-Wno-register"),
    ("a standard header that is not included",
     {"files": {"a.cu": NO_CSTDINT + KERNEL + MAIN, "c.c": "int c;"}, "build": "nvcc -rdc=true a.cu c.c", **CUDA},
     "-include cstdint"),
    ("a standard header that is not included",
     cmake("add_library(a a.cc c.c)", "C CXX", {"a.cc": "void f(uint8_t a);", "c.c": "int c;"}), "-include cstdint"),
    ("a standard header that is not included",
     {"files": {"a.cc": "int a = std::numeric_limits<int>::max();", "c.c": "int c;", "s.S": "",
                "Makefile": "CXXFLAGS = -O1\nall: a.o c.o s.o\n\tg++ -v\n"}, "build": "make"}, "-include limits"),
    ("a header of Thrust that is not included",
     cu("#include <thrust/version.h>\nthrust::pair<int, int> p;"), "-include thrust/pair.h"),
    ("templates that are never used",
     cxx("template <class T> struct A { void f() { this->g(); } };", **GCC_15), "-Wno-template-body"),
    ("C that is older than C23", c("typedef int bool;", **GCC_15), "-std=gnu17"),
    ("C that is older than C23", c("int f();\nint f(int a) { return a; }", **GCC_15), "-std=gnu17"),
    ("C that gcc 14 refuses", c("int *p = 1;\nint f(void) { return g(); }", **GCC_15), "-fpermissive"),
    ("variables that C files share",
     {"files": {"a.c": "int shared;\n" + MAIN, "b.c": "int shared;"}, "build": "gcc a.c b.c"}, "-fcommon"),
    ("Thrust has moved",
     cxx("#include <thrust/version.h>", env={"CPATH": "/mine"}, **CUDA_13), "cccl:$CUDA_HOME/include:/mine"),
    ("the old NVTX header is gone", cu("#include <nvToolsExt.h>", **CUDA_13), "include/nvtx3"),
    ("no toolkit", cu(KERNEL, cuda=None), "version = 12.6"),
    ("pip in the build",
     {"host": {"python": "3.12", "pip": "pip"}, "build": "pip install --retries 0 iniconfig"}, "iniconfig"),
    ("built for a newer libstdc++",
     cxx("#include <filesystem>\nbool f() { return std::filesystem::exists(\"/\"); }", build="""
         newest=$(find /opt/cudabox/compiler -name 'libstdc++.so.6.*[0-9]' | sort -V | tail -1)
         g++ -shared -fPIC a.cc -o /tmp/liba.so -nodefaultlibs $newest
         echo 'bool f(); int main() { return !f(); }' | g++ -xc++ - -xnone /tmp/liba.so -o /tmp/a
         /tmp/a"""), "cxx_runtime = full"),
]

# These replace a version that the recipe names, so --fix only proposes them.
PROPOSED = [
    ("a newer CMake is wanted", cmake("", least="4.0", tools="cmake <4, ninja"), "cmake <4", "cmake >=4.0"),
    ("a newer toolkit is wanted", cmake("find_package(CUDAToolkit 12.7 REQUIRED)", "C", **CUDA),
     "version = 12.6", "version = 12.8"),
    ("one toolkit is wanted", cmake("find_package(CUDAToolkit 12.6 EXACT REQUIRED)", "C", **CUDA_13),
     "version = 13.0", "version = 12.6"),
    ("a newer gcc is wanted", needs_gcc(14), "compiler = gcc 13", "compiler = gcc 14"),
    ("a gcc that needs a newer toolkit", needs_gcc(14, **CUDA), "version = 12.6", "version = 12.8"),
    ("gone from the toolkit", cu("#include <cub/thread/thread_operators.cuh>\ncub::Sum sum;", **CUDA_13),
     "version = 13.0", "version = 12.9"),
    ("old runtime calls are gone", cxx("#include <cuda_runtime.h>\nint f(cudaDeviceProp p) { return p.clockRate; }",
                                       "-I$CUDA_HOME/include", **CUDA_13), "version = 13.0", "version = 12.9"),
    ("the old NVTX is gone",
     cu(KERNEL + MAIN, build="nvcc a.cu -lnvToolsExt", cuda={"version": "13.0", "libraries": "nvtx"}),
     "version = 13.0", "version = 12.8"),
    ("a name that this toolkit lacks",
     cxx("#include <cuda.h>\nint a = CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE;", "-I$CUDA_HOME/include", **CUDA),
     "version = 12.6", "version = 12.9"),
    ("not yet in the toolkit", cu("#include <cuda_fp4.h>", "-E"), "version = 12.6", "version = 12.8"),
]


def by_rule(cases):
    return [pytest.param(*case[1:], id=f"{case[0]}-{index}") for index, case in enumerate(cases)]


def cure_in(said):
    return re.search(r"^  cure .*?(?=^  \S)", said, re.M | re.S).group()


@pytest.mark.parametrize("sections, setting", by_rule(APPLIED))
def test_the_advised_change_is_applied_and_the_build_passes(project, sections, setting):
    app = project(**sections)
    assert setting in cure_in(app.run(status=1))
    assert "taken back" not in app.run("--fix") and setting in app.recipe.read_text()


@pytest.mark.parametrize("sections, old, new", by_rule(PROPOSED))
def test_the_proposed_version_lets_the_build_pass(project, sections, old, new):
    app = project(**sections)
    said = app.run("--fix", status=1)
    assert new.split()[-1] in cure_in(said) and re.search(r"proposed .*" + re.escape(new), said)
    app.edit(old, new)
    app.run()


def test_a_recipe_that_fix_has_just_written_gets_the_version(project):
    """Whichever version the recipe starts from, only one will do."""
    source = "void f() { cudaThreadSynchronize(); }\n" \
             "#if CUDART_VERSION < 12090\n#error needs CUDA 12.9\n#endif\n"
    app = project(files={"a.cu": source + KERNEL + MAIN, "Makefile": "a: a.cu\n\tnvcc -o a a.cu\n"}, **CUDA)
    app.recipe.unlink()
    app.run("--fix")
    assert "version = 12.9" in app.recipe.read_text()


def test_an_error_inside_pips_output_is_cured(project):
    setup = "from setuptools import setup, Extension\n" \
            "setup(name='a', version='1', ext_modules=[Extension('a', ['a.cc', 'c.c'])])\n"
    app = project(files={"setup.py": setup, "a.cc": NO_CSTDINT, "c.c": "int c;"},
                  host={"python": "3.12", "pip": "setuptools"},
                  build="pip wheel --no-build-isolation --no-index -w /tmp/w .")
    assert "build: a.cc:2:6: error: 'uint32_t'" in app.run("--fix")


def test_an_older_compiler_is_tried_if_the_header_does_not_help(project):
    source = "#if __GNUC__ > 10\n#undef UINT32_MAX\nint a = UINT32_MAX;\n#endif\n"
    app = project(**cxx(source, **CUDA))
    assert "taken back" in app.run("--fix")
    assert "compiler = gcc 10" in app.recipe.read_text() and "-include" not in app.recipe.read_text()


def test_a_project_with_an_old_arch_of_its_own_is_held_to_a_newer_one(project):
    app = project(**cu(ATOMIC, "-arch=sm_52"))
    app.run("--fix")
    assert "arch = 60+ptx\nforce_arch = yes" in app.recipe.read_text()


def test_a_checkout_that_asks_git_gets_its_history(project):
    """The rule is "version from git"."""
    app = project(host={"tools": "git"}, build="git rev-parse HEAD >/out/version")
    commit(app.dir)
    app.run("--fix")
    assert (app.out / "version").read_text().strip() == git(app.dir, "rev-parse", "HEAD").strip()


def test_a_name_that_only_lacks_its_include_is_not_blamed_on_the_toolkit(project):
    assert "another release" not in project(**cxx("int a = CU_JIT_MAX_REGISTERS;", **CUDA)).run(status=1)


def test_a_listed_arch_is_not_dropped(project):
    app = project(**cu(ATOMIC, cuda={"version": "12.6", "arch": "50, 80"}))
    assert re.search(r"proposed .*arch = 60, 80", app.run("--fix", status=1))


@pytest.mark.parametrize("sections, advice", by_rule([
    ("no device link", cu(KERNEL + MAIN, build=f"nvcc -dc a.cu; g++ a.o {HOST_LINK}"), "nvcc -dlink"),
    ("no GPU in this test", {**CUDA, "test": "nvidia-smi"}, "[test]"),
]))
def test_what_fix_may_not_mend_is_named(project, sections, advice):
    app = project(**sections)
    before = app.recipe.read_text()
    assert advice in cure_in(app.run("--fix", status=1)) and app.recipe.read_text() == before


def test_the_cures_for_a_package_of_cxx_do_not_go_round(project):
    app = project(files={"a.cc": "#include <gtest/gtest.h>\nTEST(a, b) {}\n"},
                  host={"packages": "gtest", "compiler": "gcc 14", "cxx_runtime": "baseline"},
                  build="g++ a.cc -lgtest -lgtest_main -pthread -o /out/a")
    last_round = app.run("--fix").rpartition("round ")[2]
    assert "cxx_runtime = full" in app.recipe.read_text() and "cxx_runtime = baseline" not in last_round
