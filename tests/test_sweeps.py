"""Real processes throughout, and each sweep takes seconds to import Lightning. So each test shows several things."""

import os
import shlex
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml
from support import (
    SMALL,
    Run,
    dpcnn,
    finish,
    group_is_gone,
    largest_difference,
    refusal,
    start,
    train,
    wait_until,
    write_topics,
)

from dpcnn import api
from dpcnn.experiment.trials import open_study
from dpcnn.sweeps.gpus import free_gpus
from dpcnn.sweeps.jobs import Job, run_jobs
from dpcnn.training.callbacks.seeding import SeedEachBatch
from dpcnn.training.engine import lifetime

pytestmark = pytest.mark.slow

# 121 rows in batches of 15 leave one row for the last, so that a rank has none.
QUIET = ["model.dropout=0", "recipe.word_dropout=0", "recipe.batch_size=15", "trainer.max_epochs=3"]


def config_of(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())


def test_two_ranks_train_what_one_does_and_a_second_sweep_skips_them(tmp_path, data):
    command = ["-m", *SMALL, *data, *QUIET, "trainer.devices=1,2", f"hydra.sweep.dir={tmp_path}"]
    output = finish(start(*command))
    one, two = Run(tmp_path / "0"), Run(tmp_path / "1")
    assert "on 2 × cpu" in output
    assert "Warning" not in output
    assert largest_difference(one, two) < 1e-5
    assert (two.result["test_rows"], two.result["test"]) == (37, one.result["test"])
    assert two.metric("val/error") == one.metric("val/error")
    assert "trainer.devices=2" in output.partition("Ranked by validation error")[2]

    written = (two.path / "result.json").stat().st_mtime_ns
    assert finish(start(*command)).count("already finished") == 2
    assert (two.path / "result.json").stat().st_mtime_ns == written


def test_a_job_that_fails_on_one_rank_stops_neither_the_sweep_nor_the_next(tmp_path, data):
    (tmp_path / "failing.py").write_text("""if True:
    import os, sys
    import pytorch_lightning as pl
    class FailOnOneRank(pl.Callback):
        def on_validation_batch_start(self, *_):
            return 1 / (f"seed={os.environ.get('LOCAL_RANK', 0)}" not in sys.argv)""")
    arguments = [
        "callbacks.fail._target_=failing.FailOnOneRank",
        *SMALL,
        *data,
        "trainer.max_epochs=1",
        "trainer.devices=2",
        f"hydra.sweep.dir={tmp_path / 'sweep'}",
    ]
    process = start(
        "-m", "seed=0,1", *arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)}, start_new_session=True
    )
    output = finish(process, status=1)
    assert output.count("ZeroDivisionError") == 2
    assert "0 failed: seed=0" in output
    assert "1 failed: seed=1" in output
    assert group_is_gone(process)


def test_each_job_has_its_own_process_gpu_and_log_and_ends_with_the_sweep(tmp_path, data):
    (tmp_path / "telling.py").write_text("""if True:
    import os, pytorch_lightning as pl
    class Tell(pl.Callback):
        def on_train_end(self, *_):
            print("told", os.getpid(), os.environ["FIRST_SEEN"], flush=True)
    os.environ.setdefault("FIRST_SEEN", os.environ["CUDA_VISIBLE_DEVICES"])""")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "a,b"}
    arguments = ["-m", *SMALL, *data, "trainer.accelerator=auto", "callbacks.tell._target_=telling.Tell"]
    arguments += ["trainer.max_epochs=1,2,9999", f"hydra.sweep.dir={tmp_path}"]
    process = start(*arguments, env=environment, start_new_session=True)
    for name in ("0/result.json", "1/result.json", "2/last.ckpt"):
        wait_until((tmp_path / name).exists, process)
    process.kill()
    finish(process, status=-signal.SIGKILL)
    assert group_is_gone(process)
    logs = [(tmp_path / f"{job}/job.log").read_text() for job in range(3)]
    first, second = (log.partition("told ")[2].split()[:2] for log in logs[:2])
    assert (first[1], second[1]) == ("a", "b")
    assert len({first[0], second[0], str(process.pid)}) == 3
    assert "Stopped and saved" in logs[2]


def test_ctrl_c_leaves_no_process_and_the_sweep_resumes(tmp_path, data, run, capfd):
    arguments = ["-m", *SMALL, *data, "trainer.max_epochs=40", "model.depth=4,5", f"hydra.sweep.dir={tmp_path}"]
    process = start(*arguments, start_new_session=True)
    wait_until((tmp_path / "1/last.ckpt").exists, process)
    os.killpg(process.pid, signal.SIGINT)
    assert "Stopped and saved" in finish(process, status=130)
    assert group_is_gone(process)

    output = finish(start(*arguments), status=1)  # depth 4 fails again
    assert "Resuming after update" in output
    assert largest_difference(Run(tmp_path / "1"), run) == 0


def test_two_ranks_pretrain_tv_stop_on_sigterm_and_resume_on_one(tmp_path, data, empty_cache):
    settings = [*data, *QUIET, "trainer.max_epochs=30", "tv=paper", "tv.dim=4", "tv.sizes=[3]"]
    settings += ["trainer.devices=2", f"hydra.run.dir={tmp_path / 'run'}"]
    lone_slurm_task = os.environ | {"SLURM_NTASKS": "4", "SLURM_JOB_NAME": "job"}  # sbatch without srun
    process = start(*SMALL, *settings, env=lone_slurm_task, start_new_session=True)
    wait_until((tmp_path / "run/last.ckpt").exists, process)
    process.terminate()
    output = finish(process, status=143)
    assert (output.count("it will be cached"), output.count("on 2 × cpu")) == (2, 1)
    assert group_is_gone(process)
    dpcnn("train", f"resume={tmp_path / 'run'}", "trainer.devices=1", "trainer.max_steps=45")
    assert Run(tmp_path / "run").result["updates"] >= 45


def test_a_search_under_ddp_prunes_and_resumes(tmp_path, data):
    arguments = ["sweeps=search", *SMALL, *data, "trainer.max_epochs=5", f"hydra.sweep.dir={tmp_path}"]
    arguments += ["trainer.devices=2", "model.dropout=0", "recipe.word_dropout=0"]
    finish(start(*arguments, "hydra.sweeper.n_trials=1"))
    study = open_study(str(tmp_path / "study.journal"))
    rate = config_of(tmp_path / "0")["recipe"]["lr"]
    assert (study.trials[0].params, study.trials[0].value) == (
        {"recipe.lr": rate},
        Run(tmp_path / "0").result["val_error"],
    )
    alone = train(tmp_path / "alone", *data, *arguments[-2:], "trainer.max_epochs=5", f"recipe.lr={rate}")
    assert largest_difference(Run(tmp_path / "0"), alone) < 1e-5  # so both ranks had that rate

    for _ in range(5):  # rivals that no trial can match
        rival = study.ask()
        for epoch in range(1, 5):
            rival.report(-1, epoch)
        study.tell(rival, 0)
    study.ask(study.trials[0].distributions)  # as if cut off
    assert "6 was pruned" in finish(start(*arguments, "hydra.sweeper.n_trials=7"))
    assert [trial.state.name for trial in study.trials[6:]] == ["PRUNED"]
    assert config_of(tmp_path / "6")["recipe"]["lr"] == study.trials[6].params["recipe.lr"] != rate
    assert Run(tmp_path / "6").result["epochs"] == 3


def test_submitit_runs_each_job_in_its_own_process(tmp_path, data):
    pytest.importorskip("submitit")
    launcher = ["hydra/launcher=submitit_local", "logger=wandb", f"hydra.sweep.dir={tmp_path}"]
    assert "Ranked" in finish(start("-m", *SMALL, *data, "trainer.max_steps=2", "seed=range(4,5)", *launcher))
    assert config_of(tmp_path / "0")["logger"]["run_name"] == "seed=4"
    assert Run(tmp_path / "0").result["updates"] == 2


def test_slurm_tasks_must_match_the_devices(tmp_path, data, capsys, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "3")
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", "3")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "3")
    assert "3 tasks for 1 device" in refusal(capsys, "train", *SMALL, *data, f"hydra.run.dir={tmp_path}")


def test_a_typo_fails_the_sweep_before_any_job(tmp_path, capsys):
    assert "Did you mean" in refusal(capsys, "train", "-m", "model.dept=3,5", f"hydra.sweep.dir={tmp_path}")
    assert not (tmp_path / "0").exists()


def test_only_idle_gpus_are_used(tmp_path, monkeypatch):
    script = tmp_path / "nvidia-smi"
    script.write_text('#!/bin/sh\ncase "$1" in *apps*) echo GPU-b;; *) printf "GPU-a\\nGPU-b\\nGPU-c\\n";; esac\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert free_gpus() == free_gpus(at_least=2) == ["GPU-a", "GPU-c"]
    assert free_gpus(at_least=3) == ["GPU-a", "GPU-b", "GPU-c"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    assert free_gpus() == ["2", "3"]


def test_jobs_share_out_the_gpus(tmp_path, monkeypatch):
    """Each job locks the GPUs that it is given, and the first two wait for each other."""
    stand_in = tmp_path / "python"
    stand_in.write_text(f"""#!/bin/sh
        cd {tmp_path}; gpus=$(echo $CUDA_VISIBLE_DEVICES | tr , ' '); mkdir $gpus || exit 1
        touch used-$CUDA_VISIBLE_DEVICES
        for _ in $(seq 300); do [ -e used-a -a -e used-b ] && exec rmdir $gpus; sleep 0.1; done; exit 1""")
    stand_in.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(stand_in))
    monkeypatch.setattr("dpcnn.sweeps.jobs.config_flags", lambda hydra: [])
    monkeypatch.setattr(Job, "name", "job")
    hydra = type("Hydra", (), {"sweep": type("Sweep", (), {"dir": tmp_path})})
    config = type("Config", (), {"logger": {}})
    jobs = [Job(hydra, config, [], Path(tmp_path, str(number)), wanted) for number, wanted in enumerate([1, 1, 2, 1])]
    run_jobs(jobs, ["a", "b"])
    assert [job.process.returncode for job in jobs] == [0] * 4
    assert [job.gpus for job in jobs] == [["a"], ["b"], ["a", "b"], ["a"]]


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    """Runs a sweep's jobs through `dpcnn.train`, which saves starting Python for each. Lists those that trained."""
    trained = []

    def start_here(job, to_log_file):
        was_finished = (job.folder / "result.json").exists()
        try:
            api.train(*job.overrides, f"hydra.run.dir={job.folder}", "hydra.mode=RUN")
            job.process = mock.Mock(wait=lambda: 0)
        except SystemExit as stop:
            job.process = mock.Mock(wait=mock.Mock(return_value=stop.code))
        if not was_finished:
            trained.append(job.name)

    monkeypatch.setattr(Job, "start", start_here)
    return trained


def test_a_sweep_run_again_with_more_values_runs_only_the_new_jobs(tmp_path, data, jobs_in_this_process):
    common = ["train", "-m", *SMALL, *data, "trainer.max_steps=1", "model.depth=3,5", f"hydra.sweep.dir={tmp_path}"]
    dpcnn(*common, "seed=0,1")
    jobs_in_this_process.clear()
    dpcnn(*common, "seed=0,1,2", "checkpoint_minutes=1")
    assert jobs_in_this_process == ["model.depth=3 seed=2", "model.depth=5 seed=2"]
    found = [
        (config_of(tmp_path / str(job))["model"]["depth"], config_of(tmp_path / str(job))["seed"]) for job in range(6)
    ]
    assert found == [(3, 0), (3, 1), (5, 0), (5, 1), (3, 2), (5, 2)]
    assert not list(tmp_path.glob("*/failed.txt"))


def test_a_tv_setting_goes_only_to_the_jobs_with_tv(tmp_path, data, jobs_in_this_process):
    settings = ["trainer.max_steps=1", "tv=none,paper", "tv.dim=2,3", "tv.sizes=[1]", "tv.epochs=1"]
    dpcnn("train", "-m", *SMALL, *data, *settings, f"hydra.sweep.dir={tmp_path}")
    assert jobs_in_this_process == ["tv=none", "tv=paper tv.dim=2", "tv=paper tv.dim=3"]


def test_jobs_are_ranked_apart_when_the_file_changed_between_them(tmp_path, jobs_in_this_process, capsys):
    path = write_topics(tmp_path / "a.csv", 40, 0)
    common = ["train", "-m", *SMALL, "dataset=custom", f"dataset.train={path}", "trainer.max_steps=1"]
    dpcnn(*common, "seed=0", f"hydra.sweep.dir={tmp_path / 'sweep'}")
    write_topics(path, 60, 1)
    capsys.readouterr()
    dpcnn(*common, "seed=1", f"hydra.sweep.dir={tmp_path / 'sweep'}")
    output = capsys.readouterr().out
    assert output.count("Ranked by validation error") == 2
    assert "the data files changed between jobs" in output


def test_a_searchs_job_that_was_stopped_resumes(tmp_path, data, jobs_in_this_process, capsys, monkeypatch):
    command = ["train", "sweeps=search", *SMALL, *data, "trainer.max_epochs=2", "hydra.sweeper.n_trials=1"]
    command.append(f"hydra.sweep.dir={tmp_path}")
    with monkeypatch.context() as patch:
        patch.setattr(SeedEachBatch, "on_train_batch_start", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert "were stopped" in refusal(capsys, *command)
    dpcnn(*command)
    assert "Resuming after update 1" in capsys.readouterr().err
    assert [trial.state.name for trial in open_study(str(tmp_path / "study.journal")).trials] == ["COMPLETE"]


def test_a_searchs_report_plots_each_parameter_and_its_command_repeats_the_best_trial(
    tmp_path, data, jobs_in_this_process
):
    settings = [*SMALL, *data, "trainer.max_epochs=3", "hydra.sweeper.n_trials=3", "model.activation=pre,post"]
    dpcnn("train", "sweeps=search", *settings, f"hydra.sweep.dir={tmp_path / 'search'}")
    dpcnn("report", tmp_path / "search")
    page = (tmp_path / "search/report.html").read_text()
    assert all(f"Error against {key}" in page for key in ("recipe.lr", "model.dropout", "recipe.word_dropout"))
    command = shlex.split((tmp_path / "search/report.md").read_text().partition("The best trial:")[2].split("\n")[2])
    dpcnn(*command[command.index("train") :], f"hydra.run.dir={tmp_path / 'again'}")
    best = min((Run(tmp_path / f"search/{trial}") for trial in range(3)), key=lambda run: run.result["val_error"])
    assert largest_difference(Run(tmp_path / "again"), best) == 0


def test_on_windows_a_job_does_not_watch_its_parent(monkeypatch):
    monkeypatch.setenv(lifetime.SWEEP_PID, "1")
    monkeypatch.setattr(lifetime, "_when_orphaned", watch := mock.Mock())
    for name in ("nt", "posix"):
        monkeypatch.setattr(lifetime, "os", mock.Mock(environ=os.environ))
        lifetime.os.name = name
        lifetime.end_with_parent()
        assert watch.called == (name == "posix")
