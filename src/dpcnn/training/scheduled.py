"""What the classifier's and the tv-embeddings' LightningModules share: a loss, an optimiser and its schedule."""

import time
from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from dpcnn.console import say
from dpcnn.errors import DivergedError, InputError
from dpcnn.model.compute import Compute, kernels_apply
from dpcnn.model.kernels.trial import kernel_fault
from dpcnn.training.schedules import Schedule

_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16}


class ScheduledModule(pl.LightningModule):
    """An ordinary LightningModule. Its learning-rate schedule spans however many steps the Trainer will take."""

    lr_setting: str  # the setting to lower if training diverges

    def __init__(self, lr: float, schedule: Schedule, clip_norm: float | None = None) -> None:
        """`schedule.steps` stands until a Trainer with a limit of its own is attached."""
        super().__init__()
        self.lr = lr
        self.schedule = schedule
        self.clip_norm = clip_norm
        self.logs_every_loss = True  # the `Monitor` callback turns this off, and logs means
        self.activations = torch.float32
        self.fallbacks: list[str] = []  # why a faster path is not in use
        self.setup_seconds = 0.0  # spent on building and checking faster paths
        self._kernels_work_on: torch.device | None = None
        self._trials: set[tuple[torch.device, torch.dtype, bool]] = set()

    def batch_loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def make_optimizer(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def trial_forward(self, batch: Any) -> Callable[[Compute], Tensor] | None:
        """The computation to try the kernels on; None if this module has no use for them."""
        return None

    @property
    def compute(self) -> Compute:
        return Compute(self.activations, fused=self.device == self._kernels_work_on)

    @property
    def can_be_graphed(self) -> bool:
        """Whether a step's shapes are fixed, and it reads nothing back to the host."""
        return self.compute.fused

    def setup(self, stage: str) -> None:
        precision = str(self.trainer.precision)
        if precision not in _DTYPES:
            raise InputError(f"precision={precision} cannot be used. Choose {' or '.join(_DTYPES)}.")
        self.activations = _DTYPES[precision]

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # the networks cast for themselves
            loss = self.batch_loss(batch)
        if self.logs_every_loss:
            self.log("train/loss", loss.detach(), prog_bar=True, batch_size=1)
        return loss

    def configure_optimizers(self) -> Any:
        if self.trainer.max_epochs != -1 or self.trainer.max_steps != -1:
            self.schedule = Schedule(self.schedule.shape, max(1, int(self.trainer.estimated_stepping_batches)))
        optimizer = self.make_optimizer()
        # A function and not a method: the scheduler would put a method's attributes in the checkpoint.
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self.schedule.factor(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_train_start(self) -> None:
        """Puts the schedule at the Trainer's step. A checkpoint may come from a run of another length."""
        scheduler = self.lr_schedulers()
        if isinstance(scheduler, torch.optim.lr_scheduler.LambdaLR):
            scheduler.last_epoch = self.global_step
            for group, full_lr in zip(scheduler.optimizer.param_groups, scheduler.base_lrs, strict=True):
                group["lr"] = full_lr * self.schedule.factor(self.global_step)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Clips as the Trainer says, or else as the recipe does."""
        limit = self.clip_norm if gradient_clip_val is None else gradient_clip_val
        if not limit:
            return
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        if gradient_clip_algorithm == "value":
            nn.utils.clip_grad_value_(parameters, limit)
            return
        foreach = self.device.type != "mps"
        norm = nn.utils.get_total_norm([own.grad for own in parameters if own.grad is not None], foreach=foreach)
        may_skip = norm.is_cpu and not self.can_be_graphed  # a GPU would have to stop to be asked, and a graph cannot
        if not may_skip or norm > limit:
            nn.utils.clip_grads_with_norm_(parameters, limit, norm, foreach)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        self.try_kernels(batch)

    def try_kernels(self, batch: Any) -> None:
        """Puts the kernels to use if they agree with the portable path on this batch. Only a first batch is tried."""
        trial = (self.device, self.activations, torch.is_grad_enabled())
        if trial in self._trials or (self._trials and self.fallbacks and not self.compute.fused):
            return
        self._trials.add(trial)
        forward = self.trial_forward(batch) if kernels_apply(self.device) else None
        if forward is None:
            return
        started = time.perf_counter()
        with torch.autocast(self.device.type, enabled=False):
            fault = kernel_fault(self, forward, self.activations)
        self.setup_seconds += time.perf_counter() - started
        self._kernels_work_on = None if fault else self.device
        if fault:
            self.fall_back(f"{fault}, so the portable path is used.")

    def fall_back(self, message: str) -> None:
        self.fallbacks.append(message)
        say(message)

    def diverged(self, step: int) -> DivergedError:
        return DivergedError(
            f"Training diverged at update {step}, so no model was saved. Lower {self.lr_setting} from {self.lr:g}."
        )
