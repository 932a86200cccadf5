import os
import subprocess
import sys

import pytest
from support import ROOT, SMALL


@pytest.mark.slow
def test_the_wheel_trains_sweeps_and_predicts_outside_the_checkout(tmp_path, data):
    """It is built from the source archive, as a release is, and installed ahead of the checkout on the path."""
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    site, (wheel,) = tmp_path / "site", tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", site, wheel], check=True)

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True)

    assert str(site) in run(sys.executable, "-c", "from dpcnn.config.schema import ROOT; print(ROOT)")
    assert (site / "hydra_plugins/dpcnn_sweeps/launcher.py").exists()
    run(
        site / "bin/dpcnn",
        "train",
        "sweeps=seeds",
        "seed=3",
        *SMALL,
        *data,
        "trainer.max_steps=2",
        "hydra.sweep.dir=out",
    )
    assert "'soup'" in run(site / "bin/dpcnn", "predict", "out/0/model", "soup")
