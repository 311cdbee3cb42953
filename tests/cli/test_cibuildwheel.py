"""`cudabox init` carries cibuildwheel's settings over, and names what it cannot."""
import json
import re
import shutil

import pytest

from harness.driver import no_gpu
from harness.paths import shared

HEAD = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "own"\nversion = "1"\n'
TABLE = "[tool.cibuildwheel]\n"
ONE = 'build = "cp312-manylinux_x86_64"\n'
OVERRIDE = '\n[[tool.cibuildwheel.overrides]]\nselect = "%s"\n'


def init(project, table, files=None, head=HEAD, status=0):
    app = project(seed=False, files={"pyproject.toml": head + TABLE + table, "k.cu": "", **(files or {})})
    app.recipe.unlink()
    app.said = app.cudabox("init", env=no_gpu(), status=status).stderr
    return app


def keys_of(app):
    return re.sub(r"(?m)^;.*\n", "", app.recipe.read_text())


def lost(app):
    """What is named as not carried over. The output and the recipe's comments must agree."""
    found = re.search(r"Not carried over.*\n((?:  .*\n)+)", app.said)
    lines = found[1].splitlines() if found else []
    assert all(f"\n; {line}\n" in app.recipe.read_text() for line in lines)
    return "\n".join(lines)


@pytest.mark.parametrize("table, requires, pythons, named", [
    ("", ">=3.13", "3.13, 3.14, 3.14t, 3.15, 3.15t", "musllinux"),
    ('build = "cp3{9..11}-*"\nskip = ["cp310-*", "*musl*"]', "", "3.9, 3.11", None),
    ('build = ["cp3{7,8,1{0,1}}-manylinux*"]', "", "3.8, 3.10, 3.11", "3.7"),
    ('skip = "cp3??t-* *-musllinux_*"', ">3.9.2,<3.11", "3.9, 3.10", None),
    ('build = "cp313*"', "", "3.13", "musllinux"),
    ('build = "cp313*"\nenable = ["cpython-freethreading"]', "", "3.13, 3.13t", "musllinux"),
    ('build = "cp313*"\nfree-threaded-support = true', "", "3.13, 3.13t", "musllinux"),
    ('build = "cp313t-*"', "", "3.13t", "musllinux"),
    ('build = "?p311-many*"\nenable = "pypy"', "", "3.11", "pypy"),
    ('build = "cp311-many*"\nlinux.archs = "auto64 s390x"', "", "3.11", "s390x"),
    ('build = "cp311-manylinux_{x86_64,ppc64le}"', "", "3.11", "ppc64le"),
    ('build = "*-win_amd64"', "", "3.12", "no build that it selects")])
def test_selectors_choose_the_pythons(project, table, requires, pythons, named):
    app = init(project, table, head=f'{HEAD}requires-python = "{requires}"\n')
    assert f"python = {pythons}\n" in keys_of(app)
    assert named in lost(app) if named else not lost(app)


def cells_of(app):
    """The ends of their names, from the error that lists them, since that needs no pins."""
    said = app.cudabox("plan", "--only", "none", status=2).stderr
    return sorted(set(re.findall(r"glibc[\d.]+-py([\w.-]*\w)", said)))


BOTH = 'build = "cp31[12]-many*"\nlinux.archs = "auto aarch64"\n'
ALL_CELLS = ["3.11", "3.11-aarch64", "3.12", "3.12-aarch64"]


@pytest.mark.parametrize("table, cells, texts", [
    (BOTH, ALL_CELLS, ["platform = x86_64, aarch64\n"]),
    (BOTH + 'skip = "cp311-*_aarch64"', ["3.11", "3.12", "3.12-aarch64"], []),
    ('build = "cp312-manylinux_{x86_64,aarch64}"', ["3.12", "3.12-aarch64"], []),
    ('build = "cp312-many*"\narchs = "aarch64"', ["3.12-aarch64"], ["platform = aarch64\n"]),
    (BOTH + 'manylinux-x86_64-image = "manylinux2014"\nmanylinux-aarch64-image = "manylinux_2_34"', ALL_CELLS,
     ["glibc = 2.17\n", "[host *-aarch64]\nglibc = 2.34\n"]),
    (BOTH + 'test-command = "a"\ntest-skip = "*_aarch64"', ALL_CELLS, ["[test *-aarch64]\nrun =\n"]),
    (BOTH + OVERRIDE % "cp312-*_x86_64" + 'before-build = "a"', ALL_CELLS,
     ["[build *-py3.11-x86_64]\nbuild =\n", "[build *-aarch64]\nbuild =\n"]),
    (BOTH + OVERRIDE % "*_aarch64" + 'environment = {CUDAARCHS = "87-real"}', ALL_CELLS,
     ["[cuda *-aarch64]\narch = 87\n"])])
def test_arm_builds_become_cells(project, table, cells, texts):
    app = init(project, table)
    assert not lost(app)
    assert all(text in keys_of(app) for text in texts), keys_of(app)
    assert cells_of(app) == cells


@pytest.mark.parametrize("builds", [ONE, BOTH])
def test_a_jetsons_arch_stays_out_of_a_list_for_servers(project, builds):
    app = init(project, builds + 'environment = {TORCH_CUDA_ARCH_LIST = "7.2;8.0;8.7;9.0"}')
    assert "arch = 80, 90\n" in keys_of(app)
    assert ("87" in lost(app)) == (builds == BOTH)
    assert cells_of(app)


def test_arm_is_left_out_where_pypis_torch_has_no_cuda(project):
    app = init(project, BOTH, head=HEAD.replace('"setuptools"', '"setuptools", "torch==2.7.1"'))
    assert "aarch64" not in keys_of(app) and "torch 2.7.1 has no CUDA there" in lost(app)


# Settings; what the recipe then has; what it must not have; and what is named as not carried over.
CASES = {
    "image": ('manylinux-x86_64-image = "manylinux2014"', ["glibc = 2.17"], ["cpu"], []),
    "own image": ('manylinux-x86_64-image = "a/manylinux_2_34_x86_64_cuda_12_8"',
                  ["glibc = 2.34", "version = 12.8"], [], ["a/manylinux"]),
    "variables as text": ("""environment = '''A="b c" D='$e' F=$A:${G} H=/project/i
                             PATH=/usr/local/cuda-12.4/bin:$PATH CUDA_HOME=/x J=$(date) K=${L:-m}'''""",
                          ["A = b c\nD = $$e\nF = b c:${G}\nH = /build/src/i\nPATH = /usr/local/cuda/bin:$PATH\n",
                           "version = 12.4"], ["CUDA_HOME", "J =", "K ="], ["J=$(date)", "K=${L:-m}"]),
    "variables that a recipe would change": ('environment = {A = "b\\n; c", D = " e", PATH = "/bin", PIP_X = 1}',
                                             [], ["[env]"], ['A="b ; c"', "D=", "PATH=", "PIP_X"]),
    "linux replaces": ('environment = {A = 1}\nlinux.environment = {B = true}\nmacos.environment = {C = 1}',
                       ["[env]\nB = True\n\n"], [], ["macos"]),
    "torch's archs": ('environment.TORCH_CUDA_ARCH_LIST = "7.5 12.0+PTX"',
                      ["arch = 75, 120+ptx", "version = 12.8"], ["TORCH"], []),
    "CMake's archs": ('config-settings."cmake.define.CMAKE_CUDA_ARCHITECTURES" = "70-real;80"',
                      ["arch = 70, 80+ptx"], [], []),
    "archs by name": ('environment.CUDAARCHS = "all-major"', [], ["CUDAARCHS"], ["all-major"]),
    "packages": ('''before-all = ["yum-config-manager --add-repo https://host.invalid/a.repo",
                    "dnf install -y cuda-nvcc-12-4 libcufft-devel-12-4 zlib-devel swig frob", "./generate"]''',
                 ["version = 12.4", "libraries = cufft", "packages = zlib", "tools = swig",
                  "configure = ./generate\n"], ["dnf", "yum"], ["frob"]),
    "downloads": ('before-all = "touch a; curl -O https://me:secret@host.invalid/cuda_11.8.0.run && sh *.run"',
                  ["configure = touch a\n", "version = 11.8"], ["curl", "*.run"], ["curl", "sh *.run"]),
    "a script that downloads": ('before-all = "bash {project}/ci/cuda.sh"\nbefore-build = "ci/plain.sh"',
                                ["version = 12.9", "build = ci/plain.sh"], ["cuda.sh"], ["cuda.sh"]),
    "a loop that downloads": ('before-all = "for a in b; do wget $a; done"', [], ["[build]"], ["for a in b"]),
    "the image's folders": ('before-all = "source /opt/rh/a/enable"', [], ["[build]"], ["/opt/rh"]),
    "pip": ('''before-build = "python -m pip install -U pip 'a>=1' -r {project}/b.txt -i https://host.invalid ./c"''',
            ["pip = a>=1\n\t-r b.txt\n"], ["[build]"], ["-i https", "./c"]),
    "torch": ('before-build = "pip install torch==2.6.0"', ["pip = torch==2.6.0\n", "version = 12.4"], [], []),
    "settings": ('config-settings = {a = ["b", "c d"], e = "f"}\nbuild-frontend = "build; args: -Cg=h -x"'
                 + OVERRIDE % "*" + 'inherit.config-settings = "append"\nconfig-settings = "e=\'i j\'"',
                 ["config_settings = a=b\n\ta=c d\n\te=i j\n\tg=h\n"], [], ["-x"]),
    "repair": ('repair-wheel-command = ["auditwheel repair -w {dest_dir} {wheel} --exclude libcuda.so.1 '
               '--exclude=libcublas.so.12 --exclude \'libtorch*\' --exclude libown.so", "sign {wheel}"]',
               [], [], ["libown.so", "sign"]),
    "test's wheels": ('test-command = "t"\ntest-requires = "a \'b >=1\'"\ntest-extras = ["c", "d"]\n'
                      'before-test = "pip install -r e.txt"\ntest-groups = ["F_g", "none"]\n[dependency-groups]\n'
                      'f-g = ["h", {include-group = "i"}]\ni = ["j; os_name == \'posix\'", {include-group = "f.g"}]',
                      ["pip = -r e.txt\n\ta\n\tb >=1\n\th\n\tj; os_name == 'posix'\n\t.[c,d]\nrun = t\n"],
                      [], ["none"]),
    "no test": ('test-requires = "a"', [], ["[test]"], ["no 'test-command'"]),
    "the rest": ('environment-pass = ["TOKEN"]\ntest-comand = "a"\n"b\\n[build]" = 1' + OVERRIDE % "*-win*",
                 [], ["[build]"], ["TOKEN", "did you mean 'test-command'", "b [build]", "*-win*"]),
}


@pytest.mark.parametrize("case", CASES)
def test_an_option_is_carried_over_or_named(project, case):
    table, present, absent, named = CASES[case]
    app = init(project, ONE + table, {"ci/cuda.sh": "yum install cuda-toolkit-12-9", "ci/plain.sh": "# no curl",
                                      "b.txt": "b", "e.txt": "e"})
    assert [text for text in present if text not in keys_of(app)] == []
    assert [text for text in absent if text in keys_of(app)] == []
    assert [text for text in named if text not in lost(app)] == [] and len(lost(app).splitlines()) == len(named)
    assert "secret" not in app.said + app.recipe.read_text()


def test_overrides_become_sections_of_their_cells(project):
    app = init(project, 'build = "cp31[0-3]-many*"\nenvironment = {A = "1"}\ntest-command = "a"\n'
               'test-requires = "pytest"\ntest-skip = "cp310-*"'
               + OVERRIDE % "cp311-*" + 'inherit = {environment = "append", test-command = "prepend"}\n'
               'environment = {A = "$A 2", B = "3"}\ntest-command = "b"\nmanylinux-x86_64-image = "manylinux2014"')
    assert keys_of(app).endswith(
        "[env]\nA = 1\n\n[wheel]\n\n[test]\npip = pytest\nrun = a\n\n[test *-py3.10*]\npip =\nrun =\n\n"
        "[host *-py3.11*]\nglibc = 2.17\n\n[env *-py3.11*]\nA = 1 2\nB = 3\n\n"
        "[test *-py3.11*]\nrun =\n\tb &&\n\ta\n")
    assert re.findall(r"glibc2\S+", app.cudabox("plan", "--github").stdout.replace('"', " ")) == [
        "glibc2.28-py3.10", "glibc2.17-py3.11", "glibc2.28-py3.12", "glibc2.28-py3.13"]


def test_a_requirements_file_that_the_recipe_cannot_name_is_copied_into_it(project, tmp):
    app = init(project, ONE + 'test-command = "t"\ntest-requires = "-r a.txt -r b.txt -r none.txt"',
               {"a.txt": "a>=1 # why", "b.txt": "--pre\nb"})
    assert "pip = -r a.txt\n\tb\n" in keys_of(app) and "--pre" in lost(app) and "none.txt" in lost(app)
    app.cudabox("plan", "--github")

    app.recipe.unlink()
    app.cudabox("init", shutil.make_archive(tmp / "own", "gztar", app.dir), env=no_gpu())
    assert "pip = a>=1\n\tb\n" in keys_of(app)


def test_a_python_that_torch_lacks_is_named(project):
    app = init(project, 'build = "cp31[34]-many*"', head=HEAD + 'dependencies = ["torch==2.7.1"]\n')
    assert "python = 3.13\n" in keys_of(app) and "3.14: torch 2.7.1 has no wheel" in lost(app)


def test_a_file_of_its_own_comes_first_however_it_is_saved(project):
    app = init(project, ONE, {"cibuildwheel.toml": f'\ufeff{TABLE}build = """\ncp311-*\n"""'.replace("\n", "\r\n")})
    assert "python = 3.11\n" in keys_of(app) and "pyproject.toml" in lost(app)


@pytest.mark.parametrize("table, message", [
    ("build = cp312-*", "pyproject.toml:7: not valid TOML: expected a value"),
    ("build = {a = 1}", "pyproject.toml: 'build' must be text or a list"),
    ("config-settings = {a.b = 1}", "a key with dots needs quotes"),
    ("[tool.cibuildwheel.overrides]", "[[tool.cibuildwheel.overrides]]"),
    ("[[tool.cibuildwheel.overrides]]", "override 1 has no 'select'")])
def test_a_mistake_is_named_and_leaves_no_recipe(project, table, message):
    app = init(project, table, status=2)
    assert message in app.said and not app.recipe.exists()


def test_the_projects_text_reaches_the_box_as_it_is(project):
    odd = "a ; b # c\n; d\n[test]\nbuild = ${python} \"e\"\r\n  f"
    document = "  g ; #\n\n\th\n"
    check = "import os, sys, own; assert (own.A, own.B, os.environ['V'], os.environ['W'], os.listdir()) == %r"
    app = init(project, ONE + "".join(f"{key} = {json.dumps(value)}\n" for key, value in {
        "before-all": f"printf %s '{odd}' >a", "before-build": f"cat >b <<'END'\n{document}END",
        "environment": "V='i ; j # \"$k\"'", "test-environment": 'W="l m"', "test-sources": ["check it.py"],
        "before-test": "cd / && touch /tmp/prepared",
        "test-command": ["test -e /tmp/prepared -a -e {package}/setup.py -a -e {wheel}", "python 'check it.py'"],
    }.items()), {
        "check it.py": check % ((odd, document, 'i ; j # "$k"', "l m", ["check it.py"]),),
        "setup.py": "import setuptools\nA, B = (open(name, newline='').read() for name in 'ab')\n"
                    "open('own.py', 'w').write(f'A, B = {(A, B)!r}')\nsetuptools.setup(py_modules=['own'])"})
    app.recipe.write_text(re.sub(r"\[cuda\][^[]*\[host\]", "[host]\ncompiler = gcc 13", app.recipe.read_text()))
    app.seed()
    app.run()
    assert "check it.py" in app.log


def test_a_project_with_settings_builds_and_passes_its_test(project):
    case = shared("cases/python/cibuildwheel")
    app = project(seed=False, files={str(path.relative_to(case)): path.read_bytes()
                                     for path in case.rglob("*") if path.is_file()})
    app.recipe.unlink()
    (app.dir / "tests/test_b.py").write_text("import tiny\ndef test_b():\n    assert tiny.answer() == 42\n")
    app.cudabox("init", env=no_gpu())
    app.run("--only", "*-py3.12")
    assert "2 passed" in app.log and list(app.out.glob("tiny-1.0-cp312-*manylinux*_2_17_*.whl"))
