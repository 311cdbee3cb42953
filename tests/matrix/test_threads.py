"""What nvcc writes does not depend on the number of jobs, on any real toolkit."""
import pytest

from harness.jobs import AMPLE, FILES
from harness.toolkits import VERSIONS, source_of

# Names that nvcc makes up get into the object, and each arch reads a header of its own.
SOURCE = """#if __CUDA_ARCH__ == 750
#include "older.h"
#elif __CUDA_ARCH__ == 800
#include "newer.h"
#endif
static __device__ int value;
namespace { __global__ void kernel(int *p) { *p = value; } }
int main() { kernel<<<1, 1>>>(0); }
"""
SCRIPT = AMPLE + """chmod +x spy; : >threads
nvcc -ccbin ./spy -dc -G -MD -MF a.d a.cu
nvcc -ccbin ./spy -lineinfo -o program a.cu
sha256sum a.o a.d program
echo threads: $(sort -u threads)"""


@pytest.mark.parametrize("version", VERSIONS)
def test_one_job_and_many_give_the_same_bytes(project, version):
    app = project(cuda={"version": version, "arch": "75, 80+ptx"}, nvidia=source_of(version),
                  build={"build": "true", "cache": "no"},
                  files={**FILES, "a.cu": SOURCE, "older.h": "", "newer.h": ""})
    *alone, no_threads = app.shell(SCRIPT, "-j1").splitlines()
    *shared, threads = app.shell(SCRIPT, "-j4").splitlines()
    assert (no_threads, threads) == ("threads:", "threads: 2")
    assert alone == shared
