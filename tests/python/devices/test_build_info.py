"""What the library says of itself and the machine, and when it first looks for a driver."""

import ctypes
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isoboost
from samples import sample

with_cuda = pytest.mark.skipif(
    not isoboost._base.library._BUILD["cuda"], reason="built without CUDA"
)
TRAIN = "import isoboost as b; b.train({}, b.DMatrix([[0], [1]], [0, 1])).inplace_predict([[0]])"


def test_a_missing_gpu_is_explained():
    info = isoboost.build_info()

    assert info["version"] == isoboost.__version__
    assert bool(info["gpus"]) != bool(info["no_gpu_reason"])
    assert info["gpus"] in (0, len(info["cards"]))
    assert info["USE_CUDA"] or not info["gpus"]
    if info["USE_CUDA"] and info["cuda_driver"] is None:
        assert info["no_gpu_reason"].startswith("no NVIDIA driver was found; install")


def test_architectures_and_a_runtime_come_with_cuda():
    info = isoboost.build_info()

    assert info["USE_CUDA"] == bool(info["architectures"]) == bool(info["cuda_runtime"])
    assert all(re.fullmatch(r"(sm|compute)_\d+", name) for name in info["architectures"])
    assert info["USE_NCCL"] == info["USE_CUDA"]
    assert info["nccl"] is None or re.fullmatch(r"2\.\d+\.\d+", info["nccl"])


@pytest.mark.skipif(platform.machine() != "x86_64" or sys.platform != "linux", reason="not x86-64")
def test_the_vector_level_is_the_processors():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "avx512" if "avx512vl" in flags else "avx2" if "avx2" in flags else "sse2"

    assert isoboost.build_info()["cpu_vectors"] == expected


@pytest.mark.skipif(sys.platform != "win32", reason="not Windows")
def test_windows_uses_avx2_where_the_processor_has_it():
    avx2_is_available = 40
    has_it = ctypes.windll.kernel32.IsProcessorFeaturePresent(avx2_is_available)

    assert isoboost.build_info()["cpu_vectors"] == ("avx2" if has_it else "sse2")


@pytest.mark.gpu
def test_the_gpu_in_use_is_described_as_cupy_sees_it():
    runtime = pytest.importorskip("cupy", reason="CuPy is not installed").cuda.runtime
    gpu, driver = runtime.getDeviceProperties(0), runtime.driverGetVersion()
    model = sample(rows=100).train(1, device="cuda:0")

    info = isoboost.build_info()

    assert model.num_boosted_rounds() == 1
    assert info["cuda_driver"] == f"{driver // 1000}.{driver % 1000 // 10}"
    assert info["cards"][0] == {
        "name": gpu["name"].decode(),
        "memory_bytes": gpu["totalGlobalMem"],
        "compute_capability": f"{gpu['major']}.{gpu['minor']}",
    }


@with_cuda
@pytest.mark.parametrize(("program", "looks"), [(TRAIN, False), (f"{TRAIN}; b.build_info()", True)])
def test_importing_and_training_never_look_for_the_driver(child_environment, program, looks):
    traced = {**child_environment, "LD_DEBUG": "libs"}

    done = subprocess.run([sys.executable, "-c", program], env=traced, capture_output=True)

    assert done.returncode == 0
    assert (b"libcuda.so" in done.stderr) == looks


@with_cuda
@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_an_old_driver_is_named_with_the_remedy(child_environment, tmp_path):
    source = "int cuDriverGetVersion(int* version) { *version = 11080; return 0; }"
    compile_driver = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compile_driver, input=source, text=True, check=True)
    program = "import isoboost; print(isoboost.build_info()['no_gpu_reason'])"
    search_path = [str(tmp_path), *filter(None, [child_environment.get("LD_LIBRARY_PATH")])]
    old = {**child_environment, "LD_LIBRARY_PATH": ":".join(search_path)}

    reason = subprocess.check_output([sys.executable, "-c", program], env=old, text=True)

    assert "driver is too old: it runs CUDA 11.8 at most; update it" in reason
