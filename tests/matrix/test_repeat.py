"""Same inputs, same bytes, on every generation of nvcc."""
import pytest

from harness.repeat import SYSTEMS, assert_same, first_build, second_build
from harness.toolkits import source_of


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("version", ["11.2", "11.8", "12.0", "12.6", "13.2"])
def test_outputs_and_manifest_do_not_depend_on_the_host(project, version, system):
    first = first_build(project, version, system, nvidia=source_of(version))
    assert_same(first, second_build(first))


def test_the_same_builds_differ_with_the_shim_off(project):
    first = first_build(project, "12.6", "make", env={"NVCC": "/usr/local/cuda/bin/nvcc.real"})
    second = second_build(first)
    for name in ("program", "libparts.a", "libparts.so", "all.tar.gz"):
        assert first.manifest["outputs"][name] != second.manifest["outputs"][name]
