"""Seeds each batch by its place in the run, so that a resumed run on the CPU draws what an unbroken one would."""

from typing import Any

import pytorch_lightning as pl
import torch


class SeedEachBatch(pl.Callback):
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # A GPU's generator is seeded only here, since a graph draws from it without the host.
        torch.manual_seed(self._mixed(trainer.global_step, trainer))

    def on_train_batch_start(self, trainer: pl.Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        place = trainer.current_epoch * int(trainer.num_training_batches) + batch_idx
        torch.default_generator.manual_seed(self._mixed(place, trainer))

    def _mixed(self, place: int, trainer: pl.Trainer) -> int:
        """One seed from three numbers. They are hashed, since the CPU's generator keeps only 32 bits."""
        return hash((self.seed, place, trainer.global_rank)) % 2**32
