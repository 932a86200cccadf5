"""`hydra/sweeper=grid`: Hydra's own grid. It may be run again with more values, and ends with a ranked table."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper, BasicSweeperConf
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf


@dataclass
class GridSweeperConfig(BasicSweeperConf):
    _target_: str = f"{__name__}.GridSweeper"
    ablations: list[str] = field(default_factory=list)  # overrides, each to be tried alone on every job


ConfigStore.instance().store("grid", GridSweeperConfig, "hydra/sweeper", provider="dpcnn")


class GridSweeper(BasicSweeper):
    def __init__(self, max_batch_size: int | None, params: Any = None, ablations: Any = ()) -> None:
        super().__init__(max_batch_size, params)
        self.ablations = list(ablations)

    def sweep(self, arguments: list[str]) -> Any:
        from dpcnn.sweeps.grid import in_runs, numbered, with_ablations, without_switched_off
        from dpcnn.sweeps.jobs import sweep_overrides
        from dpcnn.sweeps.ranking import ending_with_ranking

        assert self.config and self.launcher and self.hydra_context
        config = self.config
        loader = self.hydra_context.config_loader
        (jobs,) = self.split_arguments(sweep_overrides(config.hydra), None)
        compose = partial(loader.load_sweep_config, config)
        jobs = with_ablations(without_switched_off(jobs, compose), self.ablations, compose)

        folder = Path(config.hydra.sweep.dir)
        folder.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(config, folder / "multirun.yaml")
        size = self.max_batch_size or len(jobs)
        with ending_with_ranking(folder):
            endings = [
                ending
                for first, own in in_runs(numbered(jobs, folder))
                for start in range(0, len(own), size)
                for ending in self.launcher.launch(own[start : start + size], first + start)
            ]
            return [ending.return_value for ending in endings]  # a failed job's raises its error
