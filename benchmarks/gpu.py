"""`make gpu`: confirms the GPU path on this machine, and prints one table for the results page. It needs no data files.

It runs the kernel and graph tests natively, times an update with and without tv, and stops and resumes a run.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks import speed
from benchmarks.texts import write_generated
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.model.devices import gpu_fault

_ROOT = Path(__file__).parents[1]
_AG_WORDS = 45
Row = tuple[str, str, bool]  # what was checked, what was found, and whether that is a pass


def native_tests() -> Row:
    command = [sys.executable, "-m", "pytest", "-q", "tests/test_kernels.py", "-k", "not compile"]
    ending = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True)
    if ending.returncode:
        print(ending.stdout, ending.stderr, file=sys.stderr)
    summary = re.findall(r"\d+ (?:passed|failed|skipped|errors?)", ending.stdout.strip().rpartition("\n")[2])
    return "Kernel and graph tests", ", ".join(summary) or "did not run", ending.returncode == 0


def update_speed(name: str, data: Path, folder: Path, overrides: list[str], updates: int, wanted_path: str) -> Row:
    timing, result = speed.compare_update(data, folder, updates, overrides)
    found = f"{1000 * timing.ours:.2f} ms, {timing.usual / timing.ours:.1f}× the baseline's speed; {result.path}"
    return name, found, result.path.endswith(wanted_path) and not result.fallbacks


def stop_and_resume(data: Path, folder: Path, overrides: list[str], updates: int, wanted_path: str) -> Row:
    name, run = "tv and DPCNN, stopped and resumed", RunFolder(folder)
    process = subprocess.Popen(speed.train_command(data, folder, updates, overrides), stdout=subprocess.DEVNULL)
    while process.poll() is None and not run.checkpoint.exists():  # written after the first epoch
        time.sleep(0.01)
    process.terminate()
    if process.wait() != 128 + signal.SIGTERM:
        return name, f"stopping gave exit status {process.returncode}", False
    stopped_at = torch.load(run.checkpoint, map_location="cpu", weights_only=True)["global_step"]
    subprocess.run([sys.executable, "-m", "dpcnn", "train", f"resume={folder}"], stdout=subprocess.DEVNULL, check=True)
    result = run.result()
    assert result
    found = f"stopped at update {stopped_at:,} of {result.updates:,}; {result.path}"
    return name, found, stopped_at < result.updates == updates and result.path.endswith(wanted_path)


def run_checks(
    scratch: Path, rows: int, updates: int, overrides: list[str], wanted_path: str = "CUDA graph"
) -> list[Row]:
    """`updates` must span more than an epoch of `rows` rows."""
    data = write_generated(scratch / "texts.csv", rows, _AG_WORDS)
    paper = ["recipe=paper", "model.region_size=5", *overrides]  # as on AG
    with_tv = [*paper, "tv=paper", "tv.epochs=2"]
    return [
        update_speed("An update", data, scratch / "plain", paper, updates, wanted_path),
        update_speed("An update with tv", data, scratch / "tv", with_tv, updates, wanted_path),
        stop_and_resume(data, scratch / "resumed", [*with_tv, "tv.seed=1"], updates, wanted_path),
    ]


def markdown_table(rows: list[Row], hardware: str) -> str:
    lines = [f"| Check | {hardware} | Passed |", "|---|---|---|"]
    lines += [f"| {name} | {found} | {'yes' if passed else 'NO'} |" for name, found, passed in rows]
    return "\n".join(lines)


def main() -> None:
    fault = gpu_fault() if torch.cuda.is_available() else f"torch {torch.__version__} finds no NVIDIA GPU here."
    if fault:
        sys.exit(f"make gpu needs a GPU. {fault}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DPCNN_CACHE": f"{scratch}/cache", "WANDB_MODE": "offline"}
        rows = [native_tests(), *run_checks(Path(scratch), 25_000, 3000, [])]
    print(markdown_table(rows, f"{torch.cuda.get_device_name()}, torch {torch.__version__}"))
    sys.exit(0 if all(passed for _, _, passed in rows) else 1)


if __name__ == "__main__":
    main()
