"""The audit's findings agree with cuobjdump's and readelf's."""
import re

import pytest

from harness.project import KERNEL, PROGRAM, output_of
from harness.toolkits import source_of
from harness.usage import CPU_ONLY, SOURCES, USING_CUDA, script

CODES = {"11.2": "sm_35 sm_86 compute_70", "12.6": "sm_70 sm_90a compute_90a compute_80",
         "13.2": "sm_80 sm_100f sm_120a compute_100f"}


@pytest.mark.parametrize("version", CODES)
def test_findings_agree(project, version):
    flags = " ".join(f"-gencode arch=compute_{code.split('_')[1]},code={code}"
                     for code in CODES[version].split())
    first = CODES[version].split()[1]
    app = project(cuda={"version": version, "libraries": "cuobjdump"}, nvidia=source_of(version),
                  files={"a.cu": "#include <iostream>\n" + PROGRAM, "k.cu": KERNEL}, build=f"""
        nvcc {flags} -o /out/program a.cu -Xlinker -rpath=/opt/mine
        nvcc {flags} -Xfatbin -compress-all -Xcompiler -fPIC -dc k.cu
        nvcc {flags} -Xfatbin -compress-all -shared -o /out/compressed.so k.o
        ar rc /out/relocatable.a k.o
        nvcc -arch={first} -cubin -o /out/k.cubin k.cu
        nvcc -arch=compute_80 -ptx -o /out/k.ptx k.cu""", test="""
        cd /out; for file in program compressed.so relocatable.a; do
            echo "@$file"; cuobjdump -elf -ptx $file | grep -E '^(Fatbin|arch =|.version)'
        done""")
    app.run()
    audit = app.json("audit", ".", cwd=app.out)["files"]
    for name, dump in re.findall(r"^@(\S+)\n([^@]*)", app.log, re.M):
        listed = {f"{'sm' if kind == 'elf' else 'compute'}_{arch}"
                  for kind, arch in re.findall(r"Fatbin (elf|ptx) code:\narch = sm_(\w+)", dump)}
        device = audit[name]["device"]
        assert set(device["images"]) == listed and device["cuda"] == version
        assert {device.get("ptx")} == (set(re.findall(r"\.version (\S+)", dump)) or {None})
    assert set(audit["program"]["device"]["images"]) == set(CODES[version].split())
    assert list(audit["k.cubin"]["device"]["images"]) == [first]
    assert audit["k.ptx"]["device"]["ptx"] == app.json("toolkits", version)[0]["ptx"]

    elf = output_of("readelf", "-dVW", app.out / "program")
    assert audit["program"]["needs"] == re.findall(r"Shared library: \[(.*)\]", elf)
    assert audit["program"]["rpath"] == ["/opt/mine"]
    for family in ("GLIBC", "GLIBCXX"):
        assert audit["program"]["versions"][family]["version"] == max(
            re.findall(rf"Name: {family}_([\d.]+)", elf), key=lambda v: [*map(int, v.split("."))])


@pytest.mark.parametrize("version", ["11.2", "11.8", "12.9", "13.2"])
def test_a_call_of_the_static_runtime_is_told_from_its_presence(project, version):
    def run(name, command, status):
        return project(name, cuda=version, nvidia=source_of(version), files=SOURCES,
                       build=script({name: command})).run(status=status)
    assert "this is a CPU build" in run("cpu", CPU_ONLY["stripped"], 1)
    run("call", USING_CUDA["call"], 0)
