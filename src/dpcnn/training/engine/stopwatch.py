"""A clock that can be paused, and that waits for a device's queued work when it is."""

import time

import torch


class Stopwatch:
    def __init__(self) -> None:
        self._total = 0.0
        self._started: float | None = None

    @property
    def seconds(self) -> float:
        return self._total + (0 if self._started is None else time.perf_counter() - self._started)

    def add(self, seconds: float) -> None:
        self._total += seconds

    def start(self) -> None:
        if self._started is None:
            self._started = time.perf_counter()

    def stop(self, device: torch.device) -> None:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        self._total = self.seconds
        self._started = None
