import shutil
import signal
from pathlib import Path

import pytest
import torch
from support import (
    SMALL,
    Run,
    dpcnn,
    finish,
    largest_difference,
    refusal,
    start,
    stop_before,
    train,
    wait_until,
    write_topics,
)

from dpcnn.errors import StoppedError

pytestmark = pytest.mark.slow

SETTINGS = ["trainer.max_epochs=4", "tv=paper", "tv.dim=4", "tv.sizes=[3]", "tv.epochs=1"]  # 8 updates an epoch


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, data):
    return train(tmp_path_factory.mktemp("unbroken"), *data, *SETTINGS)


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
        patch.setattr("dpcnn.experiment.finishing.save_model", die)
        train(tmp_path, *data, *SETTINGS)
    dpcnn("train", f"resume={tmp_path}")
    assert largest_difference(Run(tmp_path), unbroken) == 0
    assert Run(tmp_path).metric("val/error") == unbroken.metric("val/error")


def test_a_damaged_checkpoint_is_named(tmp_path, data, capsys):
    stop_before(1, tmp_path, *data)
    (tmp_path / "last.ckpt").write_bytes(b"cut")
    assert "last.ckpt is damaged" in refusal(capsys, "train", f"resume={tmp_path}")


@pytest.mark.parametrize(
    "more",
    [
        ["trainer.accumulate_grad_batches=3"],
        ["trainer.val_check_interval=0.25", "recipe.optimizer=adamw", "recipe.schedule=cosine"],
        ["trainer.limit_train_batches=5", "callbacks=early_stopping"],
    ],
)
def test_resuming_is_exact_under_other_trainer_arguments(tmp_path, data, more):
    settings = [*data, "trainer.max_epochs=4", *more]
    unbroken = train(tmp_path / "unbroken", *settings)
    for step in (2, 6):
        run = stop_before(step, tmp_path / str(step), *settings)
        dpcnn("train", f"resume={run.path}")
        assert largest_difference(run, unbroken) == 0
        assert run.metric("val/error") == unbroken.metric("val/error")
        assert run.result["val"] == unbroken.result["val"]


def test_a_run_cut_off_mid_epoch_by_its_limit_is_extended_in_full(tmp_path, data):
    run = train(tmp_path, *data, "trainer.max_steps=3")
    dpcnn("train", f"resume={tmp_path}", "trainer.max_steps=16", "logger=csv", "recipe=tuned")
    assert (run.result["updates"], run.result["epochs"]) == (16, 2)


def test_a_finished_run_without_its_checkpoint_is_not_retrained(tmp_path, data, capsys):
    run = train(tmp_path, *data, "trainer.max_steps=3")
    weights = (run.model / "weights.safetensors").read_bytes()
    (tmp_path / "last.ckpt").unlink()
    assert "last.ckpt is gone" in refusal(capsys, "train", f"resume={tmp_path}", "trainer.max_steps=9")
    assert (run.model / "weights.safetensors").read_bytes() == weights


def test_a_result_is_reported_under_its_own_length(tmp_path, data):
    train(tmp_path / "a", *data, "trainer.max_steps=2")
    train(tmp_path / "b", *data, "trainer.max_steps=3")
    stop_before(5, tmp_path / "b", f"resume={tmp_path / 'b'}", "trainer.max_steps=9", settings=[])
    dpcnn("report", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "max_steps=3" in report
    assert "max_steps=9" not in report


@pytest.mark.parametrize("stage", ["pretrained.tv.TvModule.batch_loss", "training.module.ClassifierModule.test_step"])
def test_ctrl_c_outside_training_ends_with_130(tmp_path, data, empty_cache, monkeypatch, stage):
    monkeypatch.setattr(f"dpcnn.{stage}", lambda self, batch, batch_idx=0: signal.raise_signal(signal.SIGINT))
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(SystemExit, match="130"):
        train(tmp_path / "run", *data, *SETTINGS, "trainer.max_steps=1")
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_full_disk_is_one_line(tmp_path, data, capsys, monkeypatch):
    def on_a_full_disk(path, *mode, **options):
        return opened(Path("/dev/full") if "ckpt" in path.parent.name else path, *mode, **options)

    opened = Path.open
    monkeypatch.setattr(Path, "open", on_a_full_disk)
    message = refusal(capsys, "train", *SMALL, *data, "trainer.max_steps=1", f"hydra.run.dir={tmp_path}")
    assert message.splitlines()[-1].startswith(f"Error: The disk is full, so {tmp_path / 'last.ckpt'} was not written")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGUSR2, 140), (signal.SIGKILL, -9)])
def test_a_real_process_survives_a_signal(tmp_path, data, run, number, status):
    process = start(*SMALL, *data, "trainer.max_epochs=40", f"hydra.run.dir={tmp_path}")
    wait_until(lambda: (tmp_path / "last.ckpt").exists() and len(Run(tmp_path).metric("val/error")) > 2, process)
    process.send_signal(number)
    assert "Traceback" not in finish(process, status)
    dpcnn("train", f"resume={tmp_path}")
    assert largest_difference(Run(tmp_path), run) == 0
    assert Run(tmp_path).metric("val/error") == run.metric("val/error")


def test_a_free_setting_can_be_changed_back(tmp_path, data):
    run = train(tmp_path, *data, "trainer.max_steps=1")
    for steps, logger in ((2, "csv"), (3, "none")):
        dpcnn("train", f"resume={tmp_path}", f"trainer.max_steps={steps}", f"logger={logger}")
        assert run.result["settings"]["logger"]["name"] == logger


def test_what_would_be_lost_or_ignored_is_refused_before_training(tmp_path, data, capsys):
    run = train(tmp_path, *data, "trainer.max_steps=1")
    again = ["train", *SMALL, *data, "trainer.max_steps=1", f"hydra.run.dir={tmp_path}"]
    assert "callbacks.swa" in refusal(capsys, *again, "callbacks=swa")
    (run.model / "notes.txt").write_text("mine")
    message = refusal(capsys, "train", f"resume={tmp_path}", "trainer.max_steps=2")
    assert "holds other files" in message
    assert "Training" not in message
