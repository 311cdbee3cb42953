"""Builds without kernels: some use CUDA, and some only look as if they did."""

DLOPEN = "#include <dlfcn.h>\n"
RUNTIME = "#include <cuda_runtime.h>\n"
SOURCES = {
    "cpu.cpp": '#include <cstdio>\nint main() { std::puts("built without CUDA"); }\n',
    "cpu.cu": "int main() {}\n",
    "asks.c": "int cudaIsOn(void); int main() { return cudaIsOn(); }\n",
    "stand-in.c": "int cudaIsOn(void) { return 0; }\n",
    "call.cpp": RUNTIME + "int main() { int n; return cudaGetDeviceCount(&n); }\n",
    "pointer.cpp": RUNTIME + "auto reset = cudaDeviceReset;\nint main() { return reset(); }\n",
    "driver.cpp": "#include <cuda.h>\nint main() { return cuInit(0); }\n",
    "open.cpp": DLOPEN + 'int main() { return !dlopen("libcuda.so.1", RTLD_NOW); }\n',
    "table.cpp": DLOPEN + 'const char *names[] = {"/opt/lib/libnvrtc.so.12"};\n'
                          "int main() { return !dlopen(names[0], RTLD_NOW); }\n",
}
FIXED = "-Xcompiler -fno-pie,-no-pie"
LIBRARY = "-shared -Xcompiler -fPIC"

CPU_ONLY = {
    "plain": "g++ -o $o/a cpu.cpp",
    "linked-by-nvcc": "nvcc -o $o/a cpu.cpp",
    "stripped": "nvcc -O2 -Xlinker --gc-sections,-s -o $o/a cpu.cu",
    "fixed-address": f"nvcc {FIXED} -Xlinker -s -o $o/a cpu.cpp",
    "library": f"nvcc {LIBRARY} -Xlinker -s -o $o/a.so cpu.cpp",
    "shared-runtime": "nvcc -cudart shared -o $o/a cpu.cpp -Xlinker --no-as-needed -lcuda; "
                      "cp -L $CUDA_HOME/lib64/libcudart.so $o",
    "stand-in": "gcc -c asks.c stand-in.c; ar rc $o/a.a asks.o stand-in.o",
    "archive": "nvcc -c cpu.cu; ar rc $o/a.a cpu.o",
}
USING_CUDA = {
    "call": "nvcc -O2 -Xlinker --gc-sections,-s -o $o/a call.cpp",
    "call-in-library": f"nvcc -O2 {LIBRARY} -Xlinker -s -o $o/a.so call.cpp",
    "call-shared": "nvcc -cudart shared -Xlinker -s -o $o/a call.cpp",
    "call-in-archive": "nvcc -Xcompiler -flto -c call.cpp; gcc-ar rc $o/a.a call.o",
    "pointer": "nvcc -Xlinker -s -o $o/a pointer.cpp",
    "driver": "nvcc -Xlinker -s -o $o/a driver.cpp -lcuda",
    "dlopen": "g++ -s -o $o/a open.cpp -ldl",
    "dlopen-beside-runtime": f"nvcc -O2 {FIXED} -Xlinker -s -o $o/a open.cpp",
    "dlopen-from-table": "nvcc -O2 -Xlinker -s -o $o/a table.cpp",
}


def script(cases):
    """Builds each case into a folder of /out."""
    return "\n".join(f"o=/out/{name}; mkdir $o; {command}" for name, command in cases.items())
