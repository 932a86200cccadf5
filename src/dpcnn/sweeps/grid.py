"""Plans a grid's jobs: refuses a typo before any starts, and finds each job its folder."""

from collections.abc import Callable, Sequence
from itertools import count, groupby
from pathlib import Path
from typing import Any, TypeVar

from dpcnn.config.arguments import key_of
from dpcnn.config.checks import switched_off
from dpcnn.config.compose import opened
from dpcnn.config.convert import to_settings
from dpcnn.console import say
from dpcnn.experiment.resume import defining_overrides
from dpcnn.experiment.run_folder import RunFolder

Item = TypeVar("Item")
Compose = Callable[[list[str]], Any]  # from a job's overrides to its config
ADDED_BY_A_SWEEP = ("logger.group", "logger.run_name", "logger.dir")


def without_switched_off(jobs: Sequence[Sequence[str]], compose: Compose) -> list[list[str]]:
    """Each job without the overrides that only other jobs have a use for, as `tv.dim` in `tv=none,paper tv.dim=50`."""
    ignored = []
    for job in jobs:
        starts = tuple(switched_off(to_settings(compose(list(job)), job)))
        ignored.append({key for key in map(key_of, job) if key.startswith(starts)})
    ignored_by_all = set.intersection(*ignored)  # these stay, for the jobs to refuse
    trimmed = [
        [override for override in job if key_of(override) not in keys - ignored_by_all]
        for job, keys in zip(jobs, ignored, strict=True)
    ]
    return [list(job) for job in dict.fromkeys(map(tuple, trimmed))]


def with_ablations(jobs: list[list[str]], ablations: list[str], compose: Compose) -> list[list[str]]:
    """Each job as it is, and then with each of these overrides alone. One that would change nothing is left out."""
    if not ablations:
        return jobs
    planned = []
    idle = set(ablations)
    for job in jobs:
        planned.append(job)
        base = to_settings(compose(job), job)
        for typed, ablation in zip(ablations, opened(ablations), strict=True):
            key = key_of(ablation)
            changed = [*(override for override in job if key_of(override) != key), ablation]
            settings = to_settings(compose(changed), changed)
            ignored = tuple(switched_off(settings))
            if settings != base and not key.startswith(ignored):
                planned.append([override for override in changed if not key_of(override).startswith(ignored)])
                idle.discard(typed)
    if idle:
        say(f"Not run, since it would change nothing here: {', '.join(sorted(idle))}")
    return planned


def numbered(jobs: Sequence[list[str]], sweep: Path) -> dict[int, list[str]]:
    """The jobs by number. One that an earlier start of the sweep began keeps its folder, and new ones take the rest."""
    folders = {int(path.name): RunFolder(path) for path in sweep.glob("[0-9]*") if path.name.isdecimal()}
    begun = {number: own.state().overrides for number, own in sorted(folders.items()) if own.has_started}
    placed: dict[int, list[str]] = {}
    waiting = list(jobs)
    # First the jobs that repeat all of a command, and then those that change only how it runs.
    for essence in (_all_overrides, defining_overrides):
        for number, overrides in begun.items():
            match = next((job for job in waiting if essence(job) == essence(overrides)), None)
            if match is not None and number not in placed:
                placed[number] = match
                waiting.remove(match)
    unused = (number for number in count() if number not in begun)
    return placed | dict(zip(unused, waiting, strict=False))


def in_runs(items: dict[int, Item]) -> list[tuple[int, list[Item]]]:
    """Items whose numbers follow one another, each run with its first number. A launcher numbers its jobs that way."""
    runs = []
    for _, pairs in groupby(enumerate(sorted(items)), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in pairs]
        runs.append((numbers[0], [items[number] for number in numbers]))
    return runs


def _all_overrides(overrides: Sequence[str]) -> set[str]:
    return {own.lstrip("+") for own in overrides if not key_of(own).startswith(("hydra", *ADDED_BY_A_SWEEP))}
