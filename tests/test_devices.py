"""What goes wrong on real devices and in real hosts, as far as a CPU can show it."""

import os
import subprocess
import sys
from contextlib import nullcontext

import pytest
import torch
from support import SMALL, dpcnn, refusal
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import gpu
from dpcnn import Classifier, InputError
from dpcnn.model.compute import PORTABLE, Compute, has_bfloat16, scoring_on
from dpcnn.model.devices import gpu_fault

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU would answer")


@pytest.fixture
def undrivable_gpu(monkeypatch):
    """The driver lists a GPU, and starting CUDA fails."""
    is_visible = lambda: os.environ.get("CUDA_VISIBLE_DEVICES") != ""  # noqa: E731
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", is_visible)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(is_visible()))


@without_gpu
@pytest.mark.parametrize("accelerator", ["auto", "cpu"])
def test_a_gpu_that_torch_cannot_drive_leaves_the_cpu_usable(tmp_path, data, undrivable_gpu, capsys, accelerator):
    dpcnn(
        "train", *SMALL, *data, f"trainer.accelerator={accelerator}", "trainer.max_steps=1", f"hydra.run.dir={tmp_path}"
    )
    assert capsys.readouterr().err.count("cu126") == (accelerator == "auto")
    assert ("cannot drive this GPU" in (tmp_path / "result.json").read_text()) == (accelerator == "auto")
    assert "CUDA_VISIBLE_DEVICES" not in os.environ


@without_gpu
def test_asking_for_such_a_gpu_names_the_wheel(tmp_path, data, run, undrivable_gpu, capsys):
    assert "cu126" in gpu_fault()
    assert "cu126" in refusal(capsys, "train", *SMALL, *data, "trainer.accelerator=gpu", f"hydra.run.dir={tmp_path}")
    assert Classifier.load(run.model).device.type == "cpu"
    with pytest.raises(InputError, match="cu126"):
        Classifier.load(run.model, "cuda")


def test_overlapping_calls_leave_a_hosts_tf32_setting_as_it_was(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext())
    cuda, convolutions = torch.device("cuda"), torch.backends.cudnn.conv
    with torch.backends.flags(fp32_precision="tf32"):
        first, second = scoring_on(cuda, PORTABLE), scoring_on(cuda, PORTABLE)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert convolutions.fp32_precision == "ieee"
        second.__exit__(None, None, None)
        assert convolutions.fp32_precision == "tf32"
        with scoring_on(cuda, Compute(fused=True)):
            assert convolutions.fp32_precision == "tf32"


def test_tv_pretraining_uses_no_operation_that_apple_silicon_lacks(tmp_path, data, empty_cache):
    class Operations(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            seen.add(operation.overloadpacket.__name__)
            return operation(*args, **kwargs or {})

    seen = set()
    with Operations():
        tv = ["tv=paper", "tv.sizes=[3]", "tv.dim=2", "tv.epochs=1", "trainer.max_steps=1"]
        dpcnn("train", *SMALL, *data, *tv, f"hydra.run.dir={tmp_path / 'run'}")
    assert "searchsorted" in seen
    assert "take" not in seen


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_bfloat16_follows_the_processors_flags():
    with open("/proc/cpuinfo") as file:  # noqa: PTH123
        assert has_bfloat16(torch.device("cpu")) == ("avx512_bf16" in file.read())


def test_explaining_in_bfloat16(run, monkeypatch, capsys):
    monkeypatch.setattr("dpcnn.inference.classifier.has_bfloat16", lambda device: True)
    dpcnn("predict", run.model, "the goal", "--explain", "--bfloat16")
    assert "for sport: goal" in capsys.readouterr().out


@pytest.mark.slow
def test_a_forked_worker_predicts(run):
    script = f"""if True:
        import os, torch
        from dpcnn import Classifier
        torch.set_num_threads(2)
        model, texts = Classifier.load({str(run.model)!r}, "cpu"), ["garlic soup " * 2000]
        model.predict(texts)
        if os.fork() == 0:
            import signal; signal.alarm(60)
            print(model.predict(texts), flush=True)
            os._exit(0)
        os.wait()"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['food']\n"


@without_gpu
def test_make_gpu_fails_without_a_gpu():
    with pytest.raises(SystemExit, match="needs a GPU"):
        gpu.main()


@pytest.mark.slow
def test_make_gpus_checks_run_and_fail_a_run_that_took_another_path(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.speed.baseline_update_seconds", lambda *_: 1.0)
    small = [*SMALL, "recipe.batch_size=4"]
    rows = gpu.run_checks(tmp_path, 50, 150, small, wanted_path="portable path, float32")
    assert [passed for _, _, passed in rows] == [True] * 3
    assert "stopped at update " in rows[2][1]
    again = gpu.update_speed("An update", tmp_path / "texts.csv", tmp_path / "other", small, 2, "CUDA graph")
    assert gpu.markdown_table([again], "CPU").endswith("| NO |")
