"""What many tests share."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DATA = ROOT.parent / "shared" / "data"


def public(name):
    """The path of a public data file, which is not part of the repository."""
    path = PUBLIC_DATA / name
    if not path.exists():
        pytest.skip(f"the public data file {name} is absent")
    return path


def run(*arguments, status=0, **options):
    """Run the command line as a user would, and check its exit status."""
    command = [sys.executable, "-m", "basisfit", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
