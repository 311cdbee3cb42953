"""Runs each CUnit test in a process and a folder of its own."""
import subprocess

import pytest

from harness.arm_files import arm_files
from harness.paths import BUILD
from harness.project import output_of
from harness.samples import binaries


@pytest.mark.parametrize("name", output_of(BUILD / "unit-tests").split())
def test(name, tmp):
    if "binaries" in name:
        (tmp / "samples").symlink_to(binaries())
    if "arm_files" in name:
        (tmp / "samples").symlink_to(arm_files())
    result = subprocess.run([BUILD / "unit-tests", name], cwd=tmp, capture_output=True,
                            errors="replace")
    assert result.returncode == 0, result.stdout + result.stderr
