"""Running the tools that a user would."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    """The command's output. Fails with all that it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_project(source, build, *definitions):
    run("cmake", "-G", "Ninja", "-S", source, "-B", build, *definitions)
    run("cmake", "--build", build)
