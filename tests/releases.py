"""Earlier releases of halolab, taken from git's history."""

import io
import os
import subprocess
import zipfile

import pytest

from paths import ROOT

FIRST, SECOND = "0a2982b", "49b6346"


def unpack(commit, folder, *parts):
    try:
        archive = subprocess.check_output(
            ["git", "archive", "--format=zip", "-0", commit, *parts], cwd=ROOT
        )
    except (OSError, subprocess.CalledProcessError):
        if os.environ.get("HALOLAB_REQUIRE_HISTORY"):
            raise
        pytest.skip(f"needs git, and a clone whose history has {commit}")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder
