"""Starts the processes of a multi-device job, and makes Trainers that run on them."""

import atexit
import logging
import os
import warnings
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning_fabric
import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning_fabric.utilities.warnings import PossibleUserWarning
from pytorch_lightning.strategies import DDPStrategy
from safetensors.torch import load_file, save_file
from torch import Tensor

from dpcnn.errors import InputError
from dpcnn.model.compute import Compute, has_bfloat16, kernels_apply
from dpcnn.storage import cache_path, cached
from dpcnn.training.settings import PRECISIONS, TrainerSettings

_TIMEOUT = timedelta(days=1)  # ranks may wait while another job trains the tv-embeddings that they need


class Ranks:
    def __init__(self, settings: TrainerSettings) -> None:
        _quiet_lightning()
        self._precision = PRECISIONS[settings.precision]
        self._hardware: dict[str, Any] = {
            name: getattr(settings, name) for name in ("accelerator", "devices", "num_nodes")
        }
        try:
            self._fabric = self._launch()
        except Exception as error:  # Lightning has no one type for these
            raise InputError(f"Check trainer.accelerator and trainer.devices: {' '.join(str(error).split())}") from None
        self.rank, self.count, self.device = self._fabric.global_rank, self._fabric.world_size, self._fabric.device

    def _launch(self) -> lightning_fabric.Fabric:
        """Starting the ranks here, not in the first `fit`, lets them agree on what is cached before any trains."""
        fabric = lightning_fabric.Fabric(**self._hardware, plugins=_cluster())
        wanted = len(getattr(fabric.strategy, "parallel_devices", [0])) * self._hardware["num_nodes"]
        if _slurm_tasks() not in (0, 1, wanted):
            raise ValueError(f"SLURM started {_slurm_tasks()} tasks for {wanted} device(s). Ask for one task a device.")
        if wanted > 1:
            strategy = lightning_fabric.strategies.DDPStrategy(timeout=_TIMEOUT)
            fabric = lightning_fabric.Fabric(**self._hardware, plugins=_cluster(), strategy=strategy)
            fabric.launch()
        return fabric

    def __enter__(self) -> "Ranks":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if self.count == 1:
            return
        children = getattr(self._fabric.strategy.launcher, "procs", [])
        if failure:  # the others may be waiting for this rank, or gone
            for child in children:
                atexit.register(child.kill)
            return
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()  # without it, a rank sometimes aborts as it exits
        for child in children:
            child.wait()

    def compute(self, has_kernels: bool = True) -> Compute:
        dtype = self._precision or ("bfloat16" if has_bfloat16(self.device) else "float32")
        return Compute(getattr(torch, dtype), has_kernels and kernels_apply(self.device))

    def can_graph(self, compute: Compute) -> bool:
        """A graph replay would skip the hooks by which DDP averages gradients."""
        return compute.fused and self.count == 1

    def trainer(self, plugins: tuple[Any, ...] = (), **options: Any) -> pl.Trainer:
        return pl.Trainer(
            **self._hardware,
            strategy=DDPStrategy(broadcast_buffers=False, timeout=_TIMEOUT) if self.count > 1 else "auto",
            plugins=[*plugins, *_cluster()],
            use_distributed_sampler=False,  # it would pad the evaluation sets
            num_sanity_val_steps=0,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            **options,
        )

    def cached_tensors(self, kind: str, key: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """If they are missing from the cache, all ranks run `make` together and the first stores the result."""
        name = "tensors.safetensors"

        def lead(folder: Path) -> None:
            self._fabric.broadcast(True)
            save_file(make(), folder / name)

        if self.rank == 0:
            cached(kind, key, lead)
            self._fabric.broadcast(False)
        else:
            while self._fabric.broadcast(False):
                make()
            if not cache_path(kind, key).exists():
                raise InputError("All nodes must share the cache. Set DPCNN_CACHE to a folder that they all see.")
        return load_file(cache_path(kind, key) / name)


def _slurm_tasks() -> int:
    return int(os.environ["SLURM_NTASKS"]) if SLURMEnvironment.detect() else 0


def _cluster() -> list[Any]:
    """Under SLURM Lightning expects a task for each device. A lone task must start the other ranks itself."""
    if _slurm_tasks() > 1:
        return [SLURMEnvironment(auto_requeue=False)]
    return [LightningEnvironment()] if _slurm_tasks() else []


def _quiet_lightning() -> None:
    """Its notices advise on Trainer arguments that our users do not set."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message="`broadcast_buffers` is deprecated")  # torch 2.11 has no other way
    warnings.filterwarnings("ignore", message=".*constructed with capturable=True")  # the steps before capture
    warnings.filterwarnings("ignore", message=".*LeafSpec.* is deprecated")
    warnings.filterwarnings("ignore", message="You have overridden `transfer_batch_to_device`")
