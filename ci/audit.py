"""Usage: audit.py WHEEL. Checks what the wheel promises. Needs auditwheel and binutils."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

MOST_BYTES = 30_000_000
LIBRARIES = {
    "py3-none-manylinux_2_28_x86_64": "isoboost/libisoboost.so",
    "py3-none-manylinux_2_28_aarch64": "isoboost/libisoboost.so",
    "py3-none-win_amd64": "isoboost/libisoboost.dll",
}
WINDOWS_OWN = {"kernel32.dll", "msvcrt.dll"}


def output_of(*command):
    return subprocess.check_output(command, text=True)


def package_faults(wheel, library):
    if wheel.stat().st_size > MOST_BYTES:
        yield f"it is larger than {MOST_BYTES:,} bytes"
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    required = re.findall(r"^Requires-Dist: (?!.*extra ==)([\w-]+)", metadata, re.M)
    if required != ["numpy"]:
        yield f"it requires {required}"
    if (libraries := [name for name in names if ".so" in name or ".dll" in name]) != [library]:
        yield f"it holds the libraries {libraries}"


def export_faults(names):
    if foreign := [name for name in names if not name.startswith(("isoboost_", "XG"))]:
        yield f"its library exports {foreign}"


def linux_faults(wheel, library):
    verdict = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", wheel).split())
    processor = wheel.stem.rpartition("manylinux_2_28_")[2]
    glibc = re.search(rf'following platform tag: "manylinux_2_(\d+)_{processor}"', verdict)
    if not glibc or int(glibc[1]) > 28:
        yield f"auditwheel says: {verdict}"
    exported = output_of("nm", "--dynamic", "--defined-only", "--portability", library)
    yield from export_faults(line.split()[0] for line in exported.splitlines())
    for line in output_of("readelf", "--dynamic", library).splitlines():
        if re.search(r"RPATH|RUNPATH|libcuda|libstdc\+\+", line):
            yield f"its library has {' '.join(line.split()[1:])}"


def windows_faults(library):
    headers = output_of("x86_64-w64-mingw32-objdump", "--private-headers", library)
    exported = headers.partition("[Ordinal/Name Pointer] Table\n")[2].partition("\n\n")[0]
    yield from export_faults(line.split()[-1] for line in exported.splitlines())
    if needed := set(re.findall(r"dll name: (\S+)", headers.lower())) - WINDOWS_OWN:
        yield f"its library needs {sorted(needed)}"


def faults_of(wheel):
    tag = wheel.stem.split("-", 2)[2]
    if tag not in LIBRARIES:
        return [f"its tag is none of {', '.join(LIBRARIES)}"]
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        library = archive.extract(LIBRARIES[tag], folder)
        own = windows_faults(library) if library.endswith(".dll") else linux_faults(wheel, library)
        return [*package_faults(wheel, LIBRARIES[tag]), *own]


def main():
    wheel = Path(sys.argv[1])
    if faults := faults_of(wheel):
        sys.exit("\n".join(f"{wheel.name}: {fault}" for fault in faults))
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, passes the audit")


if __name__ == "__main__":
    main()
