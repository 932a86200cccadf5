"""One W&B run for each job: online when the user is logged in, otherwise offline, and never a prompt."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from dpcnn.config.arguments import key_of
from dpcnn.config.schema import Settings
from dpcnn.console import say
from dpcnn.data.corpus import Corpus
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.wandb_tables import summary_of, tables_of
from dpcnn.training.module import Evaluation


@dataclass
class Tracker:
    settings: Settings
    folder: RunFolder
    run: Any = None  # None when W&B is off, and on all ranks but the first

    @property
    def loggers(self) -> list[Logger]:
        return [WandbLogger(experiment=self.run)] if self.run else []

    def record(self, result: dict[str, Any], corpus: Corpus, evaluation: Evaluation | None) -> None:
        if not self.run:
            return
        # A benchmark's name on other files does not make their text public.
        is_public = self.settings.dataset.name == "demo" or (result["official"] and not self.settings.dataset.val)
        self.run.log(tables_of(result, corpus, evaluation, with_text=is_public or self.settings.logger.upload_text))
        self.run.summary.update(summary_of(result))
        if self.settings.logger.upload_model and not result["pruned"]:
            self.run.log_artifact(str(self.folder.model), name=f"model-{self.run.id}", type="model")


@contextmanager
def track(settings: Settings, folder: RunFolder, rank: int) -> Iterator[Tracker]:
    if settings.logger.name == "none" or rank:
        yield Tracker(settings, folder)
        return
    run = _start(settings, folder)
    run.define_metric("tv/*", step_metric="tv/update")
    for pattern in ("train/*", "val/*"):
        run.define_metric(pattern, step_metric="trainer/global_step")
    say(f"W&B: {run.url}" if run.settings.mode == "online" else f"W&B: {run.settings.mode}, in {Path(run.dir).parent}")
    exit_code = 1
    try:
        yield Tracker(settings, folder, run)
        exit_code = 0
    finally:
        run.finish(exit_code)


def _start(settings: Settings, folder: RunFolder) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # or even an offline run would contact W&B
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    logger, state = settings.logger, folder.state()
    mode: Any = logger.mode
    if mode == "auto" and (own := wandb.setup().settings.mode) != "online":  # from WANDB_MODE or `wandb offline`
        mode = own
    if mode in ("auto", "online") and not wandb.login(prompt=False, verify=False):
        if mode == "online":
            say("W&B: not logged in, so this run is offline. Use `wandb login`, and `wandb sync` to upload it later.")
        mode = "offline"

    chosen = [override for override in state["overrides"] if "/" not in override and key_of(override) != "dataset"]
    options: dict[str, Any] = {
        "project": logger.project,
        "entity": logger.entity,
        "group": logger.group,
        "name": logger.run_name or " ".join([settings.dataset.name, *chosen])[:128],
        "id": os.environ.get("WANDB_RUN_ID") if "WANDB_SWEEP_ID" in os.environ else state["wandb_id"],  # wandb agent
        "dir": logger.dir or folder.path,
        "config": asdict(settings),
        # The console and a git diff can hold the user's text.
        "settings": wandb.Settings(console="off", save_code=False, disable_git=True),
    }
    if mode in ("auto", "online"):
        try:
            return wandb.init(mode="online", resume="allow", allow_val_change=True, **options)
        except wandb.errors.Error as error:
            say(f"W&B: could not start online ({error}), so this run is offline.")
            mode = "offline"
    return wandb.init(mode=mode, **options)
