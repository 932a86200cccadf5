"""Holds the open groups against the classes that they configure. Only a run that uses them pays for the imports."""

from typing import Any

from dpcnn.config.schema import LoggerSettings, OutsideModel, Settings
from dpcnn.config.targets import check_arguments, import_target, instantiate
from dpcnn.errors import InputError, cause_of, require_extra
from dpcnn.training.optimizers import OPTIMIZERS, optimizer_path

# The Trainer's arguments that a run cannot honour, and what to use instead.
_REFUSED = {
    "logger": "Choose one with logger=NAME, or set logger._target_.",
    "callbacks": "Choose them with callbacks=NAME, or set callbacks.NAME._target_.",
    "default_root_dir": "Use hydra.run.dir.",
    "fast_dev_run": "It saves nothing. Use trainer.max_steps=1.",
    "overfit_batches": "Use trainer.limit_train_batches, or a small file as dataset.train and dataset.val.",
    "barebones": "A run needs its logger and its checkpoint. Use logger=none.",
    "use_distributed_sampler": "The DataModule shares out the rows itself, and counts each once.",
    "limit_test_batches": "A test figure covers every row. Give a smaller dataset.test.",
    "limit_predict_batches": "A run does not predict. Use dpcnn predict.",
}


def check_classes(settings: Settings) -> None:
    if settings.trainer.arguments:
        _check_trainer(settings.trainer.arguments)
    if isinstance(settings.model, OutsideModel):
        network = import_target(settings.model._target_, "model._target_")
        check_arguments(network, "model", settings.model.arguments, ("vocabulary_size", "labels"))
    if isinstance(settings.logger, LoggerSettings):
        _check_logger(settings.logger)
    for name, spec in settings.callbacks.items():
        if spec is not None:
            _check_target(spec, f"callbacks.{name}", "Callback")

    recipe = settings.recipe
    if recipe.optimizer not in OPTIMIZERS and "." not in recipe.optimizer:
        choices = f"one of {', '.join(OPTIMIZERS)}, or a class such as torch.optim.RMSprop"
        raise InputError(f"recipe.optimizer={recipe.optimizer} cannot be used. It must be {choices}.")
    if recipe.optimizer not in OPTIMIZERS or recipe.optimizer_args:
        optimizer = import_target(optimizer_path(recipe), "recipe.optimizer")
        check_arguments(optimizer, "recipe.optimizer_args", recipe.optimizer_args, ("params", "lr"))


def _check_trainer(arguments: dict[str, Any]) -> None:
    for name, advice in _REFUSED.items():
        if name in arguments:
            raise InputError(f"trainer.{name} cannot be honoured. {advice}")
    if arguments.get("limit_train_batches") == 0:
        raise InputError("trainer.limit_train_batches=0 would train on nothing. Leave it out.")
    import pytorch_lightning as pl

    from dpcnn.training.engine.notices import lightning_quietened

    check_arguments(pl.Trainer, "trainer", arguments)
    # These two only set switches of the whole process.
    tried = {name: value for name, value in arguments.items() if name not in ("deterministic", "benchmark")}
    with lightning_quietened():
        built = instantiate(tried, "trainer")
        try:
            pl.Trainer(accelerator="cpu", devices=1, logger=False, **built)
        except Exception as error:  # Lightning has no one type for these
            raise InputError(f"Lightning refuses the trainer's settings ({cause_of(error)})") from None


def _check_logger(logger: LoggerSettings) -> None:
    spec = logger.spec
    if spec is None:
        return
    if not logger._target_ and logger.name == "tensorboard":
        require_extra("tensorboard", "tensorboard")
    _check_target(spec, "logger", "loggers.Logger", supplied=("save_dir",))


def _check_target(spec: Any, group: str, lightning_base: str, supplied: tuple[str, ...] = ()) -> None:
    if not isinstance(spec, dict) or "_target_" not in spec:
        raise InputError(f"{group} names no class. Add {group}._target_=MODULE.CLASS, or choose its file first.")
    target = import_target(spec["_target_"], f"{group}._target_")
    if isinstance(target, type) and not issubclass(target, import_target(f"pytorch_lightning.{lightning_base}", group)):
        raise InputError(f"{group}._target_ must be a subclass of pytorch_lightning.{lightning_base}.")
    check_arguments(target, group, spec, supplied)
