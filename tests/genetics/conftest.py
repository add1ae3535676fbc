import shutil
import subprocess

import pytest

from tests.cli.conftest import command  # noqa: F401


@pytest.fixture
def plink(tmp_path):
    """Runs plink1.9 or plink2 in the test's folder."""

    def run(program, arguments):
        if shutil.which(program) is None:
            pytest.skip(f"needs {program}")
        line = [program, "--memory", "700", "--threads", "1", *arguments.split()]
        subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)

    return run
