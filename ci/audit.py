"""Usage: audit.py WHEEL. Checks what the wheel promises. Needs auditwheel and binutils."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

MOST_BYTES = 30_000_000


def output_of(*command):
    return subprocess.check_output(command, text=True)


def package_faults(wheel):
    if not wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl"):
        yield "its tag is not py3-none-manylinux_2_28_x86_64"
    if wheel.stat().st_size > MOST_BYTES:
        yield f"it is larger than {MOST_BYTES:,} bytes"
    verdict = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", wheel).split())
    glibc = re.search(r'following platform tag: "manylinux_2_(\d+)_x86_64"', verdict)
    if not glibc or int(glibc[1]) > 28:
        yield f"auditwheel says: {verdict}"
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    required = re.findall(r"^Requires-Dist: (?!.*extra ==)([\w-]+)", metadata, re.M)
    if required != ["numpy"]:
        yield f"it requires {required}"
    if (libraries := [name for name in names if ".so" in name]) != ["isoboost/libisoboost.so"]:
        yield f"it holds the libraries {libraries}"


def library_faults(library):
    exported = output_of("nm", "--dynamic", "--defined-only", "--portability", library)
    names = [line.split()[0] for line in exported.splitlines()]
    if foreign := [name for name in names if not name.startswith(("isoboost_", "XG"))]:
        yield f"its library exports {foreign}"
    for line in output_of("readelf", "--dynamic", library).splitlines():
        if re.search(r"RPATH|RUNPATH|libcuda|libstdc\+\+", line):
            yield f"its library has {' '.join(line.split()[1:])}"


def main():
    wheel = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        library = archive.extract("isoboost/libisoboost.so", folder)
        faults = [*package_faults(wheel), *library_faults(library)]
    if faults:
        sys.exit("\n".join(f"{wheel.name}: {fault}" for fault in faults))
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, passes the audit")


if __name__ == "__main__":
    main()
