"""The libraries and toolkits that are too big for every run: hundreds of megabytes each."""
import re

import pytest

from harness.project import KERNEL
from harness.toolkits import calls, install_wheels

STATIC = {
    "cufft.h": "int v; cufftGetVersion(&v)", "curand.h": "curandGetVersion(&v)",
    "cusolverDn.h": "cusolverGetVersion(&v)", "cublas_v2.h": "cublasGetProperty(MAJOR_VERSION, &v)",
    "cusparse.h": "cusparseGetProperty(MAJOR_VERSION, &v)", "npp.h": "nppGetLibVersion()",
    "nvjpeg.h": "nvjpegGetProperty(MAJOR_VERSION, &v)", "nvrtc.h": "nvrtcVersion(&v, &v)",
    "nvJitLink.h": "unsigned u; nvJitLinkVersion(&u, &u)", "cufile.h": "cuFileDriverOpen()",
    "cupti.h": "cuptiGetVersion(&u)"}
ARCHIVES = ("cufft_static_nocallback curand_static cusolver_static cublas_static cublasLt_static "
            "cusparse_static nppc_static nvjpeg_static nvrtc_static nvrtc-builtins_static "
            "nvJitLink_static nvptxcompiler_static cufile_static cupti_static culibos")


@pytest.mark.parametrize("cuda, libraries, statements, links", [
    ("12.6", "cutensor", {"cutensor.h": "cutensorGetVersion()"}, "cutensor"),
    ("12.6", "cusparselt", {"cusparseLt.h": "cusparseLtHandle_t h; cusparseLtInit(&h)"}, "cusparseLt"),
    ("12.6", "nvshmem", {"nvshmem_host.h": "int v; nvshmem_info_get_version(&v, &v)"}, "nvshmem_host"),
    ("13.2", "cuobjclient", {"cuobjclient.h": "CUObjOps_t o = {}; cuObjClient c(o)"}, "cuobjclient cufile"),
    ("12.8", "cufft-static, curand-static, cusolver-static, npp-static, nvjpeg-static, nvrtc-static, "
             "nvjitlink-static, cufile-static, cupti-static", STATIC, ARCHIVES),
], ids=["cutensor", "cusparselt", "nvshmem", "cuobjclient", "static"])
def test_a_program_links(project, cuda, libraries, statements, links):
    flags = " ".join(f"-l{name}" for name in links.split())
    app = project(cuda={"version": cuda, "libraries": libraries, "arch": "80"},
                  files={"a.cu": calls(statements)}, build=f"nvcc -rdc=true -o /out/a a.cu {flags}")
    app.run()
    assert (app.out / "a").exists()


@pytest.mark.parametrize("nvcc, arch", [("13.3.73", "103a"), ("13.4.92", "107a"), ("13.5.37", "107f")])
def test_the_newest_profiles_agree_with_the_nvcc_of_nvidias_wheels(project, tmp, nvcc, arch):
    app = project(cuda={"from": install_wheels(tmp / "wheels", nvcc), "arch": arch},
                  files={"a.cu": KERNEL + "int main() {}"}, build="nvcc -o /out/a a.cu")
    assert f"sm_{arch[:3]} (" in app.run()
    [profile] = app.json("toolkits", nvcc.rpartition(".")[0])
    assert set(re.findall(r"'sm_(\w+)'", app.shell("nvcc --help"))) == set(profile["archs"])
