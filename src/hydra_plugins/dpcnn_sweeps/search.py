"""`hydra/sweeper=search`: Optuna chooses each job's settings by validation error. Trial n is job n."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


@dataclass
class SearchSweeperConfig:
    _target_: str = f"{__name__}.SearchSweeper"
    n_trials: int = 20  # in all, counting those of earlier starts in the same folder
    n_jobs: int | None = None  # trials to ask for at a time; by default one for each free GPU
    seed: int = 0
    params: dict[str, str] = field(default_factory=dict)


ConfigStore.instance().store("search", SearchSweeperConfig, "hydra/sweeper", provider="dpcnn")


class SearchSweeper(Sweeper):
    def __init__(self, n_trials: int, n_jobs: int | None, seed: int, params: Any) -> None:
        self.n_trials = n_trials
        self.n_jobs = n_jobs
        self.seed = seed

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context = hydra_context
        self.config = config
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments: list[str]) -> None:
        from optuna.trial import TrialState

        from dpcnn.config.arguments import quoted
        from dpcnn.config.convert import to_settings
        from dpcnn.sweeps.gpus import free_gpus
        from dpcnn.sweeps.grid import in_runs
        from dpcnn.sweeps.jobs import JobFailedError, sweep_overrides
        from dpcnn.sweeps.ranking import ending_with_ranking

        assert self.config and self.hydra_context
        folder = Path(self.config.hydra.sweep.dir).absolute()
        overrides = sweep_overrides(self.config.hydra)
        space = {item.get_key_element(): _distribution(item) for item in overrides if item.is_sweep_override()}
        fixed = [str(item.input_line) for item in overrides if not item.is_sweep_override()]
        sample = [*fixed, *(f"{key}={_any_value(distribution)}" for key, distribution in space.items())]
        to_settings(self.hydra_context.config_loader.load_sweep_config(self.config, sample), sample)  # for typos

        storage = folder / "study.journal"
        study = self._open_study(storage, sorted(str(item.input_line).lstrip("+") for item in overrides))
        OmegaConf.save(self.config, folder / "multirun.yaml")
        fixed.append(f"trial.storage={quoted(storage)}")
        at_once = self.n_jobs or len(free_gpus()) or 1
        with ending_with_ranking(folder):
            cut_off = {trial.number: trial for trial in study.get_trials(states=[TrialState.RUNNING])}
            for _, trials in in_runs(cut_off):
                self._run(study, trials, fixed)
            while len(study.trials) < self.n_trials:
                batch = min(self.n_trials - len(study.trials), at_once)
                self._run(study, [study.ask(space) for _ in range(batch)], fixed)
            endings = {TrialState.FAIL: "failed", TrialState.RUNNING: "were stopped, and go on if you run it again"}
            for state, words in endings.items():
                numbers = [str(trial.number) for trial in study.get_trials(states=[state])]
                if numbers:
                    raise JobFailedError(f"These trials of the search {words}: {', '.join(numbers)}.")

    def _open_study(self, storage: Path, definition: list[str]) -> Any:
        from optuna.samplers import TPESampler

        from dpcnn.errors import InputError
        from dpcnn.experiment.trials import open_study

        storage.parent.mkdir(parents=True, exist_ok=True)
        study = open_study(str(storage))
        if study.trials and sorted(line.lstrip("+") for line in study.user_attrs["overrides"]) != definition:
            raise InputError(f"{storage.parent} holds a search with other settings. Choose another hydra.sweep.dir.")
        study.set_user_attr("overrides", definition)
        # With the first seed again, a resumed study would repeat its first trials.
        study.sampler = TPESampler(seed=self.seed + len(study.trials), n_startup_trials=5)
        return study

    def _run(self, study: Any, trials: list[Any], fixed: list[str]) -> None:
        """Runs trials whose numbers follow one another, as a launcher's job numbers do."""
        from optuna.trial import TrialState

        from dpcnn.experiment.run_folder import RunFolder

        assert self.launcher
        jobs = [
            [*fixed, *(f"{key}={value}" for key, value in trial.params.items()), f"trial.number={trial.number}"]
            for trial in trials
        ]
        for trial, ending in zip(trials, self.launcher.launch(jobs, trials[0].number), strict=True):
            path = ending.hydra_cfg.hydra.runtime.output_dir if ending.hydra_cfg else ending.working_dir
            folder = RunFolder(Path(str(path)))
            result = folder.result() if ending.status == JobStatus.COMPLETED else None
            if result and result.pruned:
                study.tell(trial.number, state=TrialState.PRUNED)
            elif result:
                study.tell(trial.number, result.val_error)
            elif folder.failure.exists():  # a trial that was only stopped stays open
                study.tell(trial.number, state=TrialState.FAIL)


def _any_value(distribution: Any) -> Any:
    return distribution.choices[0] if hasattr(distribution, "choices") else distribution.low


def _distribution(override: Override) -> Any:
    """Optuna's form of `interval(a, b)`, `tag(log, interval(a, b))`, `int(interval(a, b))`, `range()` or `a,b`."""
    from optuna import distributions

    if not override.is_interval_sweep():
        return distributions.CategoricalDistribution(list(override.sweep_string_iterator()))
    interval: Any = override.value()
    kind = distributions.IntDistribution if isinstance(interval.start, int) else distributions.FloatDistribution
    return kind(interval.start, interval.end, log="log" in interval.tags)
