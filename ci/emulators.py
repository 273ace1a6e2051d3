"""Environments for the wheels of other systems: conda-forge's Python under Wine or qemu."""

import subprocess

from environments import ROOT, Environment, clean_variables

PYTHON = "3.11"
PIP = (ROOT / ".venv/bin/python", "-m", "pip")  # new enough for dependency groups
# Under Wine 8, Python starts only if its standard streams are pipes.
WINE = ("bash", "-c", 'set -o pipefail; { : | wine "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat', "wine")


class Emulated(Environment):
    """The host's pip installs its packages, far more quickly than an emulated one would."""

    def __init__(self, python, variables, emulator, packages, platforms):
        super().__init__(str(python), clean_variables() | variables, emulator)
        self.packages, self.platforms = packages, platforms

    def pip_install(self, *arguments):
        command = [*PIP, "install", "--quiet", "--only-binary=:all:"]
        command += [f"--platform={platform}" for platform in self.platforms]
        command += [f"--python-version={PYTHON}", "--upgrade", "--target", self.packages]
        subprocess.run([*command, *arguments], cwd=ROOT, check=True)


def create_prefix(folder, platform, packages, variables):
    command = ["micromamba", "create", "--yes", "--prefix", folder, "--platform", platform]
    command += ["--override-channels", "--channel=conda-forge", "--no-pyc", *packages]
    subprocess.run(command, env=clean_variables() | variables, check=True)


def under_wine(wheel, folder):
    prefix = folder / "python"
    create_prefix(prefix, "win-64", [f"python={PYTHON}"], {"CONDA_OVERRIDE_WIN": "10"})
    # The locale tells Wine how the names of files are encoded.
    variables = {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    packages = prefix / "Lib/site-packages"
    environment = Emulated(prefix / "python.exe", variables, WINE, packages, ["win_amd64"])
    subprocess.run([*WINE, "winecfg", "-v", "win10"], env=environment.variables, check=True)
    environment.pip_install(wheel, "numpy==1.26.*")  # as in the group test-wine
    return environment


def under_qemu(wheel, folder):
    """With the oldest glibc that the wheel's tag allows."""
    prefix = folder / "python"
    wanted = [f"python={PYTHON}", "sysroot_linux-aarch64=2.28", "libstdcxx"]
    create_prefix(prefix, "linux-aarch64", wanted, {"CONDA_OVERRIDE_GLIBC": "2.28"})
    qemu = ("qemu-aarch64", "-L", str(prefix / "aarch64-conda-linux-gnu/sysroot"))
    packages = prefix / f"lib/python{PYTHON}/site-packages"
    platforms = ["manylinux_2_28_aarch64", "manylinux2014_aarch64"]
    environment = Emulated(prefix / "bin/python", {}, qemu, packages, platforms)
    environment.pip_install(wheel)
    return environment
