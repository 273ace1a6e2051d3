"""The check of the order of includes fails where it should."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "ci" / "include_order.py"


@pytest.mark.parametrize(
    ("source", "included", "complaint"),
    [
        ("tree/a.cpp", "backend/backend.h", ""),
        ("backend/cpu/tree/a.cpp", "backend/cpu/cpu_backend.h", ""),
        ("objective/a.cpp", "metric/metric.h", "metric comes after objective"),
        ("tree/a.cpp", "backend/cpu/cpu_backend.h", "only a back end"),
        ("backend/cuda/a.cu", "backend/cpu/cpu_backend.h", "only a back end"),
        ("misc/a.h", "base/error.h", "misc has no place"),
    ],
)
def test_only_includes_of_earlier_folders_pass(tmp_path, source, included, complaint):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include <vector>\n#include "{included}"\n')

    done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)

    assert (done.returncode != 0) == bool(complaint)
    assert complaint in done.stderr
