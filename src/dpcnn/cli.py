"""The `dpcnn` command. A subcommand's module is imported only when it runs, so that help comes at once."""

import argparse
import csv
import errno
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from dpcnn.console import printable
from dpcnn.errors import InputError, StoppedError


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale, as the files that we write are
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if arguments[:1] == ["train"]:
            import_module("dpcnn.commands.train").launch(arguments[1:])
        else:
            options = parse(arguments)
            import_module(f"dpcnn.commands.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        _give_up_output()
        sys.exit(141)
    except InputError as error:
        _fail(error)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            _fail(error)
        _give_up_output()
        _fail(f"The disk is full, so {error.filename or 'the output'} was not written. Free some space and try again.")
    except StoppedError as stop:
        sys.exit(stop.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(message: object) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(1)


def _give_up_output() -> None:
    """Discards standard output if it cannot be written, since Python would try again at exit and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="dpcnn", description="Deep Pyramid CNN text classifiers.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train", help="train a model, as train.py does; see dpcnn train --help")

    def add(name: str, purpose: str, *, reads_files: bool = False) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if name not in ("report", "dashboard"):
            command.add_argument(
                "model", type=_path, help="a run's model/ folder; predict and evaluate also take an .onnx"
            )
        if reads_files:
            _add_reading_options(command)
            command.add_argument("--device", help="cpu, cuda, ...; by default a GPU if there is one")
        return command

    predict = add("predict", "label texts from arguments, standard input or a file", reads_files=True)
    predict.add_argument("texts", nargs="*", metavar="TEXT")
    predict.add_argument("--input", type=_path, help="a file of texts, in any format that training reads")
    predict.add_argument("--output", type=_path, help="a .csv, .tsv or .jsonl file; by default standard output")
    predict.add_argument("--format", choices=["table", "csv", "tsv", "jsonl", "kaggle"], help="by default, by name")
    predict.add_argument("--top-k", type=_positive, metavar="K", help="also give the K likeliest labels")
    predict.add_argument("--id", metavar="COLUMN", help="a column to copy to the output; by default one called id")
    predict.add_argument("--keep-columns", action="store_true", help="copy all the input's columns to the output")
    predict.add_argument("--min-score", type=_share, metavar="P", help="leave a text unanswered below this score")
    predict.add_argument("--explain", action="store_true", help="show the phrases that decided the label")

    evaluate = add("evaluate", "score a model on a labelled file", reads_files=True)
    evaluate.add_argument("file", type=_path)
    evaluate.add_argument("--label", type=_columns, metavar="COLUMNS", help="the label's column, or its 0/1 columns")
    evaluate.add_argument("--label-separator", metavar="MARK", help="between the labels of one cell")
    evaluate.add_argument("--no-label", type=_values, metavar="VALUES", help="that stand for no label, as in [NULL,-1]")
    evaluate.add_argument("--mistakes", type=_path, metavar="FILE", help="list the disputed rows, the surest first")
    evaluate.add_argument("--json", action="store_true", help="print the figures as JSON")

    for command in (predict, evaluate):
        command.add_argument("--bfloat16", action="store_true", help="faster where the device has it, and less exact")
        command.add_argument("--network", metavar="CLASS", help="for a model of your own network: package.Class")

    export = add("export", "write a model as one ONNX file")
    export.add_argument("output", type=_path, help="a .onnx file, or a folder to hold model.onnx")
    export.add_argument("--int8", action="store_true", help="round the convolutions to 8 bits: much faster, less exact")
    export.add_argument("--calibrate", type=_path, metavar="FILE", help="typical texts, for --int8")
    _add_reading_options(export)

    neighbors = add("neighbors", "list the regions nearest to a phrase under a tv-embedding", reads_files=True)
    neighbors.add_argument("phrase")
    neighbors.add_argument("--corpus", type=_path, required=True, help="a file of texts to search")
    neighbors.add_argument("--embedding", help="such as 5-words or 9-ngrams; by default the model's first")
    neighbors.add_argument("--top-k", type=_positive, default=10, metavar="K")

    report = add("report", "summarise a folder of runs as an HTML page and a Markdown table")
    report.add_argument("runs", type=_path, help="a folder with runs in it, at any depth")
    report.add_argument("--output", type=_path, help="a folder for report.html and report.md; by default that one")

    dashboard = add("dashboard", "save dpcnn's dashboard in a Weights & Biases project")
    dashboard.add_argument("entity", help="your user or team")
    dashboard.add_argument("project", nargs="?", default="dpcnn")
    dashboard.add_argument("--dataset", metavar="NAME", help="show only the runs on this data, such as ag")

    if arguments[:1] == ["predict"]:  # lets texts come after options
        return predict.parse_intermixed_args(arguments[1:], argparse.Namespace(command="predict"))
    return parser.parse_args(arguments)


def _add_reading_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading a file", "Each is worked out from the file unless it is given.")
    group.add_argument(
        "--text", type=_columns, metavar="COLUMNS", help="names or positions from 0, with commas between"
    )
    group.add_argument("--header", choices=["true", "false"], help="whether a row names the columns")
    group.add_argument("--delimiter", help="one character, or tab")
    group.add_argument("--encoding", default="utf-8", help="by default utf-8")
    group.add_argument("--sheet", help="of an xlsx file")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _columns(text: str) -> list[str]:
    """`a,b` or `[a,b]`. The reader puts together a name that holds a comma."""
    return _without_brackets(text).split(",")


def _values(text: str) -> list[str]:
    """`a,b` or `[a,b]`, with double quotes around a value that holds a comma."""
    return next(csv.reader([_without_brackets(text)]))


def _without_brackets(text: str) -> str:
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError("must be a number from 0 to 1")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number from 1")
    return int(text)
