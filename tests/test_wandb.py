"""Every run here is offline, and is read back with W&B's own viewer."""

import json
import os
import subprocess
import sys
from unittest import mock

import pytest
from support import SMALL, Run, dpcnn, finish, refusal, start, stop_before, train

pytestmark = pytest.mark.slow


def view(command, folder, *options):
    return json.loads(subprocess.check_output([sys.executable, "-m", "wandb", "leet", command, folder, *options]))


def offline_runs(folder):
    return sorted(folder.glob("wandb/offline-run-*"))


def table(folder, name):
    (path,) = folder.glob(f"files/media/table/{name}_*.json")
    saved = json.loads(path.read_text())
    return [dict(zip(saved["columns"], row, strict=True)) for row in saved["data"]]


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_sweeps_runs_hold_their_figures_and_none_of_the_users_text(tmp_path, data):
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_MODE"}  # and not logged in
    settings = ["logger=wandb", "trainer.max_epochs=2", "tv=paper", "tv.dim=3", "tv.sizes=[3]", "seed=1,2"]
    settings.append("logger.tags=[mine]")
    output = finish(start("-m", *SMALL, *data, *settings, f"hydra.sweep.dir={tmp_path}", env=environment))
    assert output.count("W&B: offline") == 2

    ids = [json.loads((tmp_path / f"{number}/run.json").read_text())["wandb_id"] for number in range(2)]
    folders = sorted(offline_runs(tmp_path), key=lambda folder: ids.index(folder.name.rpartition("-")[2]))
    for number, folder in enumerate(folders):
        result, shown = Run(tmp_path / str(number)).result, view("summary", folder)
        assert shown["config"]["seed"] == number + 1
        assert shown["config"]["data"].endswith("/train.csv")
        assert "tv.dim=3" in shown["config"]["setting"]
        assert "seed" not in shown["config"]["setting"]
        assert {"mine", "dpcnn"} < set(shown["tags"])
        assert {key: shown["summary"][key] for key in ("val_error", "test_error", "updates")}.items() <= result.items()
        curves = ["train/loss", "train/lr", "train/documents_per_second", "val/error"]
        history = json.dumps(view("history", folder, "--keys", ",".join(curves)))
        assert all(history.count(name) >= 2 for name in curves)
        assert sum(row["nPredictions"] for row in table(folder, "confusion_matrix_table")) == 37
        assert [row["label"] for row in table(folder, "per_class")] == ["food", "sport", "weather"]
        assert len(table(folder, "worst_mistakes")) == round(37 * result["test_error"] / 100)
        assert b"quokka" not in everything_in(folder)
        assert b"weights.safetensors" not in everything_in(folder)
        assert f"seed={number + 1}".encode() in everything_in(folder)
        assert (shown["config"]["logger"]["group"]) == f"{tmp_path.parent.name}/{tmp_path.name}"
    assert number == 1
    assert b"tv/3-words/loss" in everything_in(folders[0])


def test_text_and_model_go_up_on_request_and_a_resumed_run_keeps_its_id(tmp_path, data):
    settings = ["logger=wandb", "logger.upload_text=true", "logger.upload_model=true", "trainer.max_steps=2"]
    stop_before(1, tmp_path, *data, *settings)
    dpcnn("train", f"resume={tmp_path}")
    first, last = offline_runs(tmp_path)
    assert next(first.glob("run-*.wandb")).name == next(last.glob("run-*.wandb")).name
    assert any("quokka" in row["text"] for row in table(last, "worst_mistakes"))
    assert b"weights.safetensors" in everything_in(last)


def test_a_benchmarks_name_does_not_make_local_text_public(tmp_path):
    for part in ("train", "test"):
        (tmp_path / f"{part}.csv").write_text('"1","quokka"\n"2","quokka"\n' * 5)
    train(tmp_path / "run", "dataset=yelp", f"dataset.dir={tmp_path}", "tv=none", "logger=wandb", "trainer.max_steps=1")
    (folder,) = offline_runs(tmp_path / "run")
    assert view("summary", folder)["summary"]["paper_error"] == 3.3
    assert b"quokka" not in everything_in(folder)


@pytest.mark.parametrize(("own_mode", "tried"), [("online", ["online", "offline"]), ("offline", ["offline"])])
def test_a_logged_in_user_goes_online_unless_they_chose_not_to(tmp_path, data, monkeypatch, own_mode, tried):
    import wandb

    init, modes = wandb.init, []

    def unreachable(mode, **options):
        modes.append(mode)
        if mode == "online":
            raise wandb.errors.CommError("no route")
        return init(mode=mode, **options)

    monkeypatch.setattr(wandb, "setup", lambda: mock.Mock(settings=mock.Mock(mode=own_mode)))
    monkeypatch.setattr(wandb, "login", mock.Mock(return_value=True))
    monkeypatch.setattr(wandb, "init", unreachable)
    train(tmp_path, *data, "logger=wandb", "trainer.max_steps=1")
    assert modes == tried
    assert wandb.login.mock_calls == [mock.call(prompt=False, verify=False)] * (own_mode == "online")


def test_the_project_follows_the_environment_and_an_agent_hides_no_setting(tmp_path, data, monkeypatch):
    import wandb

    parameters = tmp_path / "parameters.yaml"
    parameters.write_text("dataset: {value: custom}\nrecipe: {value: tuned}\n")
    variables = {"PROJECT": "ours", "SWEEP_ID": "sweep", "RUN_ID": "abc", "SWEEP_PARAM_PATH": str(parameters)}
    for name, value in variables.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    init, runs = wandb.init, []
    monkeypatch.setattr(wandb, "init", lambda **options: runs.append(init(**options)) or runs[0])
    wandb.teardown()
    try:
        train(tmp_path / "run", *data, "logger=wandb", "trainer.max_steps=1")
    finally:
        wandb.teardown()
    config = view("summary", offline_runs(tmp_path / "run")[0])["config"]
    assert runs[0].project == "ours"
    assert (config["dataset"], config["dataset.split_seed"], config["recipe.lr"]) == ("custom", 0, 0.25)


def test_the_dashboard_groups_repeats_and_filters_by_data(capsys):
    pytest.importorskip("wandb_workspaces")
    from dpcnn.commands.dashboard import build_workspace

    saved = build_workspace("team", "dpcnn", "yelp_full")._to_model()
    panels = ("val/error", "model.value.depth", "worst_mistakes", "paper_error", "predict_seconds")
    assert all(name in saved.model_dump_json() for name in panels)
    (runs,) = saved.spec.section.run_sets
    assert [key.name for key in runs.grouping] == ["data.value", "setting.value"]
    assert "yelp_full" in str(runs.filters)
    assert "Run wandb login first" in refusal(capsys, "dashboard", "team")
