"""`hydra/sweeper=grid`: Hydra's own grid, ending with a ranked table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper, BasicSweeperConf
from hydra.core.config_store import ConfigStore


@dataclass
class GridSweeperConfig(BasicSweeperConf):
    _target_: str = f"{__name__}.GridSweeper"


ConfigStore.instance().store("grid", GridSweeperConfig, "hydra/sweeper", provider="dpcnn")


class GridSweeper(BasicSweeper):
    def sweep(self, arguments: list[str]) -> Any:
        from dpcnn.sweeps.ranking import ending_with_ranking

        assert self.config
        with ending_with_ranking(Path(self.config.hydra.sweep.dir)):
            return super().sweep(arguments)
