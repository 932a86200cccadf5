"""The LightningModule that fine-tunes a Hugging Face encoder on a corpus's labelled rows, to teach DPCNN."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dpcnn.console import progress
from dpcnn.data.corpus import Corpus
from dpcnn.pretrained.encoders import load_encoder
from dpcnn.pretrained.settings import TeacherSettings
from dpcnn.text.tokenizer import join_tokens
from dpcnn.training.batch import Batches
from dpcnn.training.loss import LabelLoss
from dpcnn.training.scheduled import ScheduledModule
from dpcnn.training.schedules import Schedule

_HEAD_LR = 3e-3
_FEWEST_STEPS = 200
_MOST_STEPS = 5000
_BATCHES_SORTED_TOGETHER = 20  # by length, so that little of a batch is padding
_TEXTS_PER_PASS = 32
_WIDTH_MULTIPLE = 16  # oneDNN compiles and keeps a kernel for each shape that it meets


class EncoderTeacher(ScheduledModule):
    """The mean of the encoder's outputs, and a linear head. It reads a text as the corpus has it: in lower case."""

    lr_setting = "teacher.lr"

    def __init__(self, corpus: Corpus, settings: TeacherSettings, loss: LabelLoss, prior_logits: Tensor | None) -> None:
        steps = math.ceil((settings.epochs or 0) * len(corpus.train) / settings.batch_size)
        super().__init__(settings.lr, Schedule("linear", min(max(steps, _FEWEST_STEPS), _MOST_STEPS)), clip_norm=1.0)
        self.corpus = corpus
        self.settings = settings
        self.loss = loss
        self.splitter, self.encoder = load_encoder(str(settings.model), "teacher.model")
        self.encoder.train()
        self.encoder.set_attn_implementation("eager")  # on a CPU, the fused kernel's gradient takes a third of a step
        # On few rows it learns at least as well without dropout and with its word pieces fixed, and faster.
        self.encoder.get_input_embeddings().requires_grad_(False)
        for layer in self.encoder.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0.0
        if getattr(self.encoder, "pooler", None):  # unused, and DDP would wait for its gradient
            self.encoder.pooler.requires_grad_(False)
        self.head = nn.Linear(self.encoder.config.hidden_size, len(corpus.labels))
        if prior_logits is not None:
            self.head.bias.data.copy_(prior_logits)
        positions = getattr(self.encoder.config, "max_position_embeddings", math.inf)
        most = min(settings.max_tokens, self.splitter.model_max_length, positions)
        self.max_pieces = max(_WIDTH_MULTIPLE, most - most % _WIDTH_MULTIPLE)

    def forward(self, indices: np.ndarray) -> Tensor:
        """[documents, labels] Logits for these documents of the corpus."""
        texts = [self._text(index) for index in indices]
        pieces = self.splitter(
            texts,
            padding=True,
            pad_to_multiple_of=_WIDTH_MULTIPLE,
            truncation=True,
            max_length=self.max_pieces,
            return_tensors="pt",
        )
        return self.classify(pieces["input_ids"].to(self.device), pieces["attention_mask"].to(self.device))

    def classify(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[documents, pieces] both → [documents, labels]"""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.activations == torch.bfloat16):
            hidden = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return self.head((hidden.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1))

    def batch_loss(self, batch: np.ndarray) -> Tensor:
        return self.loss(self(batch), torch.from_numpy(self.corpus.targets[batch]).to(self.device)).mean()

    def make_optimizer(self) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": self.encoder.parameters()},
            {"params": self.head.parameters(), "lr": _HEAD_LR},
        ]
        return torch.optim.AdamW(groups, self.lr, weight_decay=0.01, fused=True)

    def train_dataloader(self) -> Batches:
        """All its steps, as one epoch."""
        return Batches(self.schedule.steps, self._batches)

    @torch.inference_mode()
    def label(self, indices: np.ndarray) -> np.ndarray:
        """[documents, labels] Logits, from passes over texts of like length."""
        self.eval()
        order = np.argsort(self.corpus.documents.lengths[indices], kind="stable")
        logits = np.zeros((len(indices), len(self.corpus.labels)), np.float32)
        with progress("The teacher labels", len(indices), " texts") as bar:
            for start in range(0, len(order), _TEXTS_PER_PASS):
                rows = order[start : start + _TEXTS_PER_PASS]
                logits[rows] = self(indices[rows]).cpu().numpy()
                bar.update(len(rows))
        return logits

    def _text(self, index: int) -> str:
        documents = self.corpus.documents
        ids = documents.ids[documents.offsets[index] : documents.offsets[index + 1]][: self.max_pieces]
        return join_tokens([self.corpus.words[word] for word in ids.tolist()])

    def _batches(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(self.settings.seed)
        size = self.settings.batch_size
        while True:
            order = random.permutation(self.corpus.train)
            for start in range(0, len(order), size * _BATCHES_SORTED_TOGETHER):
                rows = order[start : start + size * _BATCHES_SORTED_TOGETHER]
                rows = rows[np.argsort(self.corpus.documents.lengths[rows], kind="stable")]
                for first in random.permutation(np.arange(0, len(rows), size)):
                    batch = rows[first : first + size]
                    own = batch[self.global_rank :: self.trainer.world_size]
                    yield own if len(own) else batch[:1]
