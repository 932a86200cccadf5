"""A run's logger. With W&B it is online when the user is logged in, otherwise offline, and never prompts."""

import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from dpcnn.config.arguments import key_of
from dpcnn.config.schema import REPEATS, Settings, WandbSettings, flatten
from dpcnn.config.targets import import_target, instantiate
from dpcnn.console import is_main_process, say
from dpcnn.data.corpus import Corpus
from dpcnn.experiment.result import Result
from dpcnn.experiment.resume import defining_overrides
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.wandb_tables import summary_of, tables_of
from dpcnn.training.evaluation import Evaluation

_LONGEST_TAG = 64  # that W&B takes


@dataclass
class Tracker:
    loggers: list[Logger]

    def record(self, result: Result, corpus: Corpus, evaluation: Evaluation) -> None:
        """Adds a finished run's figures. `evaluation` is its test, or else its validation."""
        numbers = {key: value for key, value in summary_of(result).items() if not isinstance(value, str)}
        for logger in self.loggers:
            logger.log_metrics(numbers, result.updates)
            logger.finalize("success")


@dataclass
class WandbTracker(Tracker):
    settings: Settings
    run: Any

    def record(self, result: Result, corpus: Corpus, evaluation: Evaluation) -> None:
        dataset = self.settings.dataset
        logger = self.settings.logger
        # A benchmark's name on other files does not make their text public.
        is_public = dataset.name == "demo" or (result.official and not dataset.val)
        self.run.log(tables_of(corpus, evaluation, with_text=is_public or logger.upload_text))
        self.run.summary.update(summary_of(result))
        if logger.upload_model and not result.pruned:
            self.run.log_artifact(str(RunFolder(result.folder).model), name=f"model-{self.run.id}", type="model")


@contextmanager
def track(settings: Settings, folder: RunFolder) -> Iterator[Tracker]:
    if not isinstance(settings.logger, WandbSettings):
        yield Tracker(_other_loggers(settings, folder))
        return
    if not is_main_process():
        yield Tracker([])
        return
    run = _start_wandb(settings, folder)
    run.define_metric("tv/*", step_metric="tv/update")
    for pattern in ("train/*", "val/*", "test/*"):
        run.define_metric(pattern, step_metric="trainer/global_step")
    say(f"W&B: {run.url}" if run.settings.mode == "online" else f"W&B: {run.settings.mode}, in {Path(run.dir).parent}")
    exit_code = 1
    try:
        yield WandbTracker([WandbLogger(experiment=run)], settings, run)
        exit_code = 0
    finally:
        run.finish(exit_code)


def _other_loggers(settings: Settings, folder: RunFolder) -> list[Logger]:
    spec = settings.logger.spec
    if spec is None:
        return []
    if "save_dir" in inspect.signature(import_target(spec["_target_"], "logger._target_")).parameters:
        spec = {"save_dir": str(folder.path)} | spec
    logger = instantiate(spec, "logger")
    logger.log_hyperparams(flatten(settings.to_config()))
    return [logger]


def _start_wandb(settings: Settings, folder: RunFolder) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # or even an offline run would contact W&B
    import wandb

    logger = settings.logger
    state = folder.state()
    is_agents = "WANDB_SWEEP_ID" in os.environ
    chosen = [own.lstrip("+") for own in state.overrides if "/" not in own and key_of(own) != "dataset"]
    repeated = [own for own in defining_overrides(state.overrides) if key_of(own) not in (*REPEATS, "dataset")]
    # The dashboard groups runs by these two.
    config = settings.to_config() | {"data": settings.dataset.title, "setting": " ".join(sorted(repeated)) or "default"}
    if is_agents:  # an agent locks `dataset` and `recipe` to their names, which would hide the keys beneath
        config = flatten(config)
    options: dict[str, Any] = {
        "project": logger.project or os.environ.get("WANDB_PROJECT") or "dpcnn",
        "entity": logger.entity,
        "group": logger.group,
        "name": logger.run_name or " ".join([settings.dataset.name, *chosen])[:128],
        "tags": [tag[-_LONGEST_TAG:] for tag in (settings.dataset.title, settings.model.name, *logger.tags)],
        "id": os.environ.get("WANDB_RUN_ID") if is_agents else state.wandb_id,
        "dir": logger.dir or folder.path,
        "config": config,
        "reinit": "create_new",  # a notebook may have a run of its own open
        # The console and a git diff can hold the user's text.
        "settings": wandb.Settings(console="off", save_code=False, disable_git=True, silent=True),
    }
    mode = _wandb_mode(logger.mode)
    if mode == "online":
        try:
            return wandb.init(mode="online", resume="allow", allow_val_change=True, **options)
        except wandb.errors.Error as error:
            say(f"W&B: could not start online ({error}), so this run is offline.")
            mode = "offline"
    return wandb.init(mode=mode, **options)


def _wandb_mode(asked: str) -> Any:
    import wandb

    mode = wandb.setup().settings.mode if asked == "auto" else asked  # from WANDB_MODE or `wandb offline`
    if mode != "online" or wandb.login(prompt=False, verify=False):
        return mode
    if asked == "online":
        say("W&B: not logged in, so this run is offline. Use `wandb login`, and `wandb sync` to upload it later.")
    return "offline"
