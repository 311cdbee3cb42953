"""Small binaries of each kind that the audit reads, made by the real nvcc."""
import shutil

from .paths import cached
from .project import KERNEL, PROGRAM, Project

SCRIPT = """
    g() { for code; do echo -gencode arch=compute_${code#*_},code=$code; done; }
    nvcc $(g sm_80) -c a.cu; nvcc -arch=sm_52 -o /out/sm_80 a.o
    for code in sm_90a compute_80 compute_90a; do nvcc $(g $code) -fatbin -o /out/$code k.cu; done
    nvcc $(g sm_80 sm_90) -Xcompiler -fPIC -c k.cu; ar rc /out/mixed.a a.o k.o
    g++ -shared -s -Wl,-rpath,/a,-soname,k.so,-z,noseparate-code -o /out/k.so k.o
    for kind in cubin ptx; do nvcc -arch=sm_80 -$kind -o /out/k.$kind k.cu; done
    cd /out; zip -q0 k.whl k.cubin compute_80"""


def binaries():
    def build(folder):
        app = Project.create(folder / "app", cuda="12.6", build=SCRIPT,
                             files={"a.cu": PROGRAM, "k.cu": KERNEL})
        app.run()
        shutil.copytree(app.out, folder, dirs_exist_ok=True)
        shutil.rmtree(app.dir)
    return cached("binaries", build)
