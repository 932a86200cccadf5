"""Every command and example in the manual is composed, parsed or run."""

import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

import pytest
from support import ROOT, SMALL, dpcnn

from dpcnn import api
from dpcnn.cli import parse
from dpcnn.config.arguments import split_arguments
from dpcnn.config.checks import check
from dpcnn.config.compose import Command, compose
from dpcnn.config.convert import to_settings
from dpcnn.config.schema import flatten
from dpcnn.config.targets import users_modules_importable
from dpcnn.sweeps.jobs import OverridesParser, sweep_overrides

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
IN_BLOCKS = [line for block in re.findall(r"```sh\n(.*?)```", MANUAL, re.S) for line in block.splitlines()]
IN_PROSE = re.findall(r"`((?:python train\.py |python -m |make )[^`]+)`", MANUAL)
OVERRIDES = [
    f"python train.py {text}"
    for text in re.findall(r"\| `((?:dataset|vectors|tv|recipe)[.=][^`]*=?[^`]+)` \|", MANUAL)
    if "=" in text
]


def first_value(override):
    if override.is_interval_sweep():
        return f"{override.key_or_group}={override.value().start}"
    if override.is_sweep_override():
        return f"{override.key_or_group}={next(override.sweep_string_iterator())}"
    return override.input_line


@pytest.mark.parametrize("line", sorted({*IN_BLOCKS, *IN_PROSE, *OVERRIDES}))
def test_a_command(line, monkeypatch):
    monkeypatch.setattr("dpcnn.config.convert.with_earlier_model", lambda values, overrides: values)
    monkeypatch.setattr("dpcnn.config.checks.Path", mock.Mock())  # FILE and DIR stand for the reader's own
    monkeypatch.setattr("dpcnn.data.checks.Path", mock.Mock())
    program, *arguments = shlex.split(line.partition(" < ")[0], comments=True)
    program = Path(program).name
    if arguments[:1] in (["train.py"], ["train"]):
        monkeypatch.chdir(ROOT)
        overrides, flags = split_arguments(arguments[1:])
        command = Command(list(map(first_value, OverridesParser.create().parse_overrides(overrides))), flags)
        if any(override.startswith("sweeps=") for override in overrides):
            command = Command(list(map(first_value, sweep_overrides(compose(command).hydra))), flags)
        with users_modules_importable(command.config_dir):
            check(to_settings(compose(command), command.overrides), command.overrides)
    elif program == "dpcnn":
        assert parse(arguments).command == arguments[0]
    elif program == "python" and arguments[0] != "-m":
        with mock.patch.object(sys, "argv", arguments), pytest.raises(Parsed):
            stop_after_parsing(monkeypatch)
            runpy.run_path(ROOT / arguments[0], run_name="__main__")
    elif program == "python":
        with mock.patch.object(sys, "argv", arguments[1:]), pytest.raises(Parsed):
            stop_after_parsing(monkeypatch)
            runpy.run_module(arguments[1], run_name="__main__")
    elif program == "wandb":
        from wandb.cli.cli import cli

        assert arguments[0] in cli.commands
        assert all((ROOT / name).exists() for name in arguments if name.endswith(".yaml"))
    elif program == "make":
        assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
    else:
        assert program in ("pip", "source", "curl")
        assert all(
            f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text() for extra in re.findall(r"(\w+)[,\]]", line)
        )


class Parsed(Exception):
    pass


def stop_after_parsing(monkeypatch):
    from argparse import ArgumentParser

    parse_args = ArgumentParser.parse_args

    def stop(parser):
        raise Parsed(parse_args(parser))

    monkeypatch.setattr(ArgumentParser, "parse_args", stop)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lightning_fabric.utilities.warnings.PossibleUserWarning")
def test_the_python_examples_run(run, data, tmp_path, monkeypatch):
    """On a small dataset and network, in place of the demo."""
    monkeypatch.chdir(tmp_path)
    Path("MODEL").symlink_to(run.model)
    dpcnn("export", "MODEL", "model.onnx")
    command = api._command

    def small(overrides, config_dir):
        own = [override for override in overrides if override != "dataset=demo"]
        files = [] if "dataset=custom" in own else data
        return command([*SMALL, *files, *own, "trainer.max_steps=2"], config_dir)

    monkeypatch.setattr(api, "_command", small)
    for example in re.findall(r"```python\n(.*?)```", MANUAL, re.S):
        names = {
            "texts": ["a soup", "the soup", "a goal", "the goal"] * 2,
            "labels": ["food", "food", "sport", "sport"] * 2,
        }
        exec(example, names)
        assert names["model"].labels == ["food", "sport", "weather"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        content = (page.parent / target).read_text()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in re.sub("[,']", "", content.lower())


@pytest.mark.parametrize("groups", [["dataset=ag", "teacher=encoder", "vectors=encoder"], ["model=dpcnn_bn"]])
def test_every_setting_is_named(groups):
    settings = flatten(to_settings(compose(Command(groups)), groups).to_config())
    by_group = ("dataset.paper.", ".name")  # the table of benchmarks has the first, and a group's choice is the second
    named = set(re.findall(r"`([\w.]+)[`=]", MANUAL))
    assert not [key for key in settings if key not in named and not any(part in key for part in by_group)]
