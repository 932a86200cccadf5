"""Starts the processes of a multi-device job, and makes Trainers that run on them."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning_fabric
import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import DDPStrategy
from safetensors.torch import load_file, save_file
from torch import Tensor

from dpcnn.console import is_main_process, say
from dpcnn.errors import InputError
from dpcnn.model.compute import has_bfloat16, kernels_apply
from dpcnn.model.devices import gpu_fault, gpus_hidden
from dpcnn.storage import cache_path, cached
from dpcnn.training.engine import signals
from dpcnn.training.engine.graphed_strategy import GraphedStrategy
from dpcnn.training.engine.notices import lightning_quietened
from dpcnn.training.settings import PRECISIONS, STRATEGIES, TrainerSettings

_TIMEOUT = timedelta(days=1)  # ranks may wait while another job trains the tv-embeddings that they need
_TRAINER_DEFAULTS: dict[str, Any] = {
    "use_distributed_sampler": False,  # it would pad the evaluation sets
    "num_sanity_val_steps": 0,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": False,
}


class _OwnSignals(pl.Callback):
    """Takes the stop signals back from Lightning, which sets its own handlers as it starts."""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        signals.handle_with(signals.raise_stopped)

    on_test_start = on_train_start


class Ranks:
    def __init__(self, settings: TrainerSettings, accelerator: str) -> None:
        self.fallbacks: list[str] = []  # from all the job's stages
        self._settings = settings
        self._hardware = {"accelerator": accelerator, "devices": settings.devices, "num_nodes": settings.num_nodes}
        try:
            self._fabric = self._launch()
        except Exception as error:  # Lightning has no one type for these
            raise InputError(f"Check trainer.accelerator and trainer.devices: {' '.join(str(error).split())}") from None
        self.count = self._fabric.world_size
        self.device = self._fabric.device

    def _launch(self) -> lightning_fabric.Fabric:
        """Starts the ranks before any `fit`, so that they can agree on what is cached before any trains."""
        fabric = lightning_fabric.Fabric(**self._hardware, plugins=_cluster())
        wanted = len(getattr(fabric.strategy, "parallel_devices", [0])) * self._settings.num_nodes
        if _slurm_tasks() not in (0, 1, wanted):
            raise ValueError(f"SLURM started {_slurm_tasks()} tasks for {wanted} device(s). Ask for one task a device.")
        if wanted > 1:
            strategy = lightning_fabric.strategies.DDPStrategy(timeout=_TIMEOUT)
            fabric = lightning_fabric.Fabric(**self._hardware, plugins=_cluster(), strategy=strategy)
            fabric.launch()
        return fabric

    def close(self, has_failed: bool) -> None:
        if self.count == 1:
            return
        children = getattr(self._fabric.strategy.launcher, "procs", [])
        if has_failed:  # the others may be waiting for this rank, or gone
            for child in children:
                atexit.register(child.kill)
            return
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()  # without it, a rank sometimes aborts as it exits
        for child in children:
            child.wait()

    def precision(self, *, prefers_bfloat16: bool = True) -> str:
        """The one asked for, or else the fastest that the device has natively."""
        native = "bf16-mixed" if prefers_bfloat16 and has_bfloat16(self.device) else "32-true"
        return PRECISIONS[self._settings.precision] or native

    def trainer(
        self,
        callbacks: Sequence[pl.Callback],
        fix_batch: Callable[[Any], Any] | None = None,
        plugins: Sequence[Any] = (),
        **arguments: Any,
    ) -> pl.Trainer:
        """With `fix_batch`, steps are graphed where they can be: see `GraphedStrategy`."""
        strategy: Any = "auto"
        if self.count > 1:  # no graph, since a replay would skip the hooks by which DDP averages gradients
            unused = STRATEGIES[self._settings.strategy]
            strategy = DDPStrategy(broadcast_buffers=False, find_unused_parameters=unused, timeout=_TIMEOUT)
        elif fix_batch and kernels_apply(self.device):
            strategy = GraphedStrategy(self.device, fix_batch)
        return pl.Trainer(
            **self._hardware | _TRAINER_DEFAULTS | arguments,
            strategy=strategy,
            plugins=[*plugins, *_cluster()],
            callbacks=[_OwnSignals(), *callbacks],
        )

    def cached_tensors(self, kind: str, key: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Tensors from the cache. If they are missing, all ranks run `make` together and the first stores them."""
        name = "tensors.safetensors"

        def lead(folder: Path) -> None:
            self._fabric.broadcast(True)
            save_file(make(), folder / name)

        if is_main_process():
            cached(kind, key, lead)
            self._fabric.broadcast(False)
        else:
            while self._fabric.broadcast(False):
                make()
            if not cache_path(kind, key).exists():
                raise InputError("All nodes must share the cache. Set DPCNN_CACHE to a folder that they all see.")
        return load_file(cache_path(kind, key) / name)


@contextmanager
def start_ranks(settings: TrainerSettings) -> Iterator[Ranks]:
    """This process's place in the job. The others are started here, and end with the block."""
    with ExitStack() as stack:
        stack.enter_context(lightning_quietened())
        fault = _gpu_fault(settings)
        if fault and settings.accelerator != "auto":
            raise InputError(fault)
        accelerator = "cpu" if fault else settings.accelerator
        if accelerator == "cpu":
            stack.enter_context(gpus_hidden())
        ranks = Ranks(settings, accelerator)
        if fault:
            ranks.fallbacks.append(f"{fault} The CPU is used.")
            say(ranks.fallbacks[-1])
        try:
            yield ranks
        except BaseException:
            ranks.close(has_failed=True)
            raise
        ranks.close(has_failed=False)


def _gpu_fault(settings: TrainerSettings) -> str | None:
    """Why the GPU that this process would get cannot be used, if there is one."""
    count = torch.cuda.device_count() if settings.accelerator in ("auto", "gpu", "cuda") else 0
    if count == 0:
        return None
    local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    gpus = settings.devices if isinstance(settings.devices, list) else list(range(count))
    own = gpus[local_rank % len(gpus)]
    return gpu_fault(own) if own in range(count) else None  # Lightning names a GPU that is not there


def _slurm_tasks() -> int:
    """How many processes SLURM started; 0 outside SLURM. A batch script is one, whatever it asked for."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) if SLURMEnvironment.detect() else 0


def _cluster() -> list[Any]:
    """Lightning's plugin for this cluster. It would expect a task for each device, but a lone task starts the rest."""
    if _slurm_tasks() > 1:
        return [SLURMEnvironment(auto_requeue=False)]
    return [LightningEnvironment()] if _slurm_tasks() else []
