import shutil
import signal

import pytest
import torch
from support import SMALL, Run, dpcnn, finish, largest_difference, refusal, start, train, wait_until, write_topics

from dpcnn.errors import StoppedError
from dpcnn.training.callbacks.checkpoints import SaveLast

SETTINGS = ["trainer.max_epochs=4", "tv=paper", "tv.dim=4", "tv.sizes=[3]", "tv.epochs=1"]  # 8 updates an epoch


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, data):
    return train(tmp_path_factory.mktemp("unbroken"), *data, *SETTINGS)


def stop_before(update, folder, *overrides):
    check = SaveLast.on_train_batch_start

    def signalled(self, trainer, *rest, **named):
        if trainer.global_step == update:
            signal.raise_signal(signal.SIGTERM)
        check(self, trainer, *rest, **named)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(SaveLast, "on_train_batch_start", signalled)
        train(folder, *overrides)
    return Run(folder)


@pytest.mark.parametrize("update", [0, 3, 7, 8, 9, 31])
def test_a_run_resumes_at_any_update_as_if_unbroken(tmp_path, data, unbroken, update):
    run = stop_before(update, tmp_path, *data, *SETTINGS)
    checkpoint = torch.load(tmp_path / "last.ckpt", weights_only=True)
    assert checkpoint["global_step"] == update
    assert not [name for name in checkpoint["state_dict"] if "frozen" in name]
    assert not run.model.exists()

    dpcnn("train", f"resume={tmp_path}")
    assert largest_difference(run, unbroken) == 0
    assert run.metric("val/error") == unbroken.metric("val/error")
    assert run.result["updates"] == 32


def test_overrides_on_resuming(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_topics(tmp_path / "a.csv", 100, 0)
    original = ["dataset=custom", "dataset.train=a.csv", "trainer.max_epochs=2"]
    run, resume = stop_before(8, tmp_path / "run", *original), ["train", f"resume={tmp_path / 'run'}"]
    for change in ("model.depth=3", "recipe=paper", "seed=1", "dataset.split_seed=1"):
        assert "which cannot become" in refusal(capsys, *resume, change)

    assert "cannot end at 2" in refusal(capsys, *resume, "trainer.max_steps=2")

    content = path.read_bytes()
    path.write_bytes(content + b"one more,food\n")
    assert "data of the run" in refusal(capsys, *resume)
    path.write_bytes(content)

    dpcnn(*resume, *SMALL, *original)
    assert run.result["updates"] == 12
    monkeypatch.chdir("/")
    dpcnn("train", f"resume={shutil.move(run.path, tmp_path / 'moved')}", "trainer.max_epochs=3")
    assert Run(tmp_path / "moved").result["updates"] == 18


def test_a_run_killed_after_its_last_update_is_finished_without_more(tmp_path, data, unbroken, monkeypatch):
    def die(*arguments):
        raise StoppedError(signal.SIGKILL)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("dpcnn.experiment.train.save_model", die)
        train(tmp_path, *data, *SETTINGS)
    dpcnn("train", f"resume={tmp_path}")
    assert largest_difference(Run(tmp_path), unbroken) == 0
    assert Run(tmp_path).metric("val/error") == unbroken.metric("val/error")


def test_a_damaged_checkpoint_is_named(tmp_path, data, capsys):
    stop_before(1, tmp_path, *data)
    (tmp_path / "last.ckpt").write_bytes(b"cut")
    assert "last.ckpt is damaged" in refusal(capsys, "train", f"resume={tmp_path}")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_real_process_survives_a_signal(tmp_path, data, run, number, status):
    process = start(*SMALL, *data, "trainer.max_epochs=40", f"hydra.run.dir={tmp_path}")
    wait_until(lambda: (tmp_path / "last.ckpt").exists() and len(Run(tmp_path).metric("val/error")) > 2, process)
    process.send_signal(number)
    assert "Traceback" not in finish(process, status)
    dpcnn("train", f"resume={tmp_path}")
    assert largest_difference(Run(tmp_path), run) == 0
    assert Run(tmp_path).metric("val/error") == run.metric("val/error")
