"""Which code made a run."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dpcnn.config.schema import ROOT


@dataclass
class Commit:
    hash: str
    changed: bool  # whether any tracked file differed from it


def current_commit() -> Commit | None:
    """That of dpcnn's clone or, where dpcnn is installed, of the current folder. None outside a repository."""
    if not shutil.which("git"):
        return None
    folder = ROOT if (ROOT / ".git").exists() else Path.cwd()
    # Without these two options, git would write its index, and run a program that the repository's config names.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false"]
    command += ["status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    lines = subprocess.run(command, cwd=folder, capture_output=True).stdout.splitlines()
    hashes = [line.split()[2].decode() for line in lines if line.startswith(b"# branch.oid ")]
    if hashes in ([], ["(initial)"]):
        return None
    return Commit(hashes[0], changed=any(not line.startswith(b"#") for line in lines))
