"""A trained model, ready for raw strings."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from dpcnn.console import say
from dpcnn.errors import InputError
from dpcnn.inference.explain import Phrase, explain
from dpcnn.inference.folder import Model, load_model, save_model
from dpcnn.inference.predictor import Predictor
from dpcnn.inference.samples import sample_documents
from dpcnn.model.compute import Compute, has_bfloat16, kernels_apply, scoring_on, tokens_per_pass
from dpcnn.model.devices import gpu_fault
from dpcnn.model.kernels.trial import kernel_fault
from dpcnn.model.network import PackedNetwork
from dpcnn.model.outside import NetworkClass
from dpcnn.text.documents import Documents

_IMPORTED_IN = os.getpid()
_OUTSIDE_TOKENS_PER_PASS = 1 << 18  # it groups texts by length, and so needs many at a time


class Classifier(Predictor):
    def __init__(self, model: Model, *, bfloat16: bool = False, fused: bool | None = None) -> None:
        """`fused` says whether to use the kernels, where a trial has already shown that."""
        _survive_fork()
        super().__init__(model.description, model.vocabulary)
        self.model = model
        self.network = model.network
        self.device = next(self.network.parameters()).device
        dtype = torch.bfloat16 if bfloat16 and has_bfloat16(self.device) else torch.float32
        self.compute = Compute(dtype, self._kernels_work(dtype) if fused is None else fused)
        is_packed = isinstance(self.network, PackedNetwork)
        self.tokens_per_pass = tokens_per_pass(self.device) if is_packed else _OUTSIDE_TOKENS_PER_PASS

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        device: str | None = None,
        *,
        bfloat16: bool = False,
        network: NetworkClass | None = None,
    ) -> "Classifier":
        """`device` is a torch device; by default a GPU if there is one that works, else the CPU.

        `bfloat16` trades exact probabilities for speed, on a device that has it natively. `network` is the class of
        an outside network, since a model folder never names code to import.
        """
        _survive_fork()
        model = load_model(Path(folder).expanduser(), network)
        try:
            model.to(_choose_device(device))
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"The device {device!r} cannot be used: {error}") from None
        return cls(model, bfloat16=bfloat16)

    def save(self, folder: str | os.PathLike[str]) -> None:
        save_model(Path(folder).expanduser(), self.model)

    @torch.inference_mode()
    def embed(self, texts: Any) -> np.ndarray:
        """[texts, channels] Each text's vector: the maxima that the network's head reads."""
        network = self.network
        if not isinstance(network, PackedNetwork):
            raise InputError("An outside network gives only logits, so it cannot embed texts.")
        _survive_fork()
        parts = [np.zeros((0, network.feature_width), np.float32)]
        for tokens in self.tokenize(texts):
            for chunk, _ in self.passes(tokens):
                with scoring_on(self.device, self.compute):
                    features = network.features(*self.to_tensors(chunk), self.compute)
                parts.append(features[:, : network.feature_width].cpu().numpy())
        return np.concatenate(parts)

    def explain(self, texts: Any) -> list[list[Phrase]]:
        """For each text, the phrases that decided its label, or each of its labels, the strongest first."""
        explanations = []
        for tokens in self.tokenize(texts):
            decisions = self.decide(self.score_tokens(tokens))
            for words, decision in zip(tokens.as_lists(), decisions, strict=True):
                labels = map(self.labels.index, decision if self.multilabel else [decision])
                explanations.append([phrase for label in labels for phrase in explain(self, words, label)])
        return explanations

    def workers(self) -> int:
        """A user's own network may not be safe in threads."""
        _survive_fork()
        return torch.get_num_threads() if self.device.type == "cpu" and isinstance(self.network, PackedNetwork) else 1

    def _start_worker(self) -> None:
        """Gives this thread's operations one core. `torch.set_num_threads` would change other threads' too."""
        torch.get_num_threads()  # torch sets a thread's count when it is first asked
        _openmp().limit(limits=1)

    def to_tensors(self, documents: Documents) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(documents.ids).to(self.device), torch.from_numpy(documents.lengths).to(self.device)

    @torch.inference_mode()
    def logits(self, documents: Documents, characters: np.ndarray) -> np.ndarray:
        _survive_fork()
        ids, lengths = self.to_tensors(documents)
        with scoring_on(self.device, self.compute):
            logits = self.network(ids, lengths, self.compute)
        if self.model.blend:
            logits = self.model.blend(logits, ids, lengths, torch.from_numpy(characters).to(self.device))
        return logits.cpu().numpy()

    @torch.no_grad()
    def _kernels_work(self, dtype: torch.dtype) -> bool:
        if not (self.network.has_kernels and kernels_apply(self.device)):
            return False
        ids, lengths = self.to_tensors(sample_documents(len(self.vocabulary)))
        fault = kernel_fault(self.network, lambda compute: self.network(ids, lengths, compute), dtype)
        if fault:
            say(f"{fault}, so the portable path is used.")
        return fault is None


def _choose_device(asked: str | None) -> torch.device:
    device = torch.device(asked or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type != "cuda" or not torch.cuda.is_available():
        return device
    fault = gpu_fault(device.index or 0)
    if fault is None:
        return device
    if asked:
        raise InputError(fault)
    say(f"{fault} The CPU is used.")
    return torch.device("cpu")


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _survive_fork() -> None:
    """Gives a forked process one thread. OpenMP's threads are not copied by a fork, and it would wait for them."""
    if os.getpid() != _IMPORTED_IN:
        torch.set_num_threads(1)
