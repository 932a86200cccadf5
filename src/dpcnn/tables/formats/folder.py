"""A folder with a folder for each class, and a file for each text."""

from collections.abc import Iterator
from pathlib import Path

from dpcnn.errors import InputError
from dpcnn.storage import files_in
from dpcnn.tables.settings import argument
from dpcnn.text.tokenizer import MAX_CHARACTERS

FOLDER_COLUMNS = ["id", "text", "label"]  # the id is the file's path inside the folder


def folder_rows(folder: Path, encoding: str, option: str) -> Iterator[list[str]]:
    """Hidden files, and files beside the classes' folders, hold no texts."""
    paths = [file.relative_to(folder) for file in files_in(folder)]
    paths = [path for path in paths if len(path.parts) > 1 and not any(part.startswith(".") for part in path.parts)]
    classes = {path.parts[0] for path in paths}
    if not classes or ("train" in classes and classes <= {"train", "val", "valid", "validation", "dev", "test"}):
        advice = f", or use {argument(option, 'dir', folder)}" if option == "dataset." else "."
        raise InputError(f"{folder} does not hold a folder of texts for each class. Name a file in it{advice}")
    for path in paths:
        try:
            with (folder / path).open(encoding=encoding) as file:
                text = file.read(MAX_CHARACTERS + 1)  # the tokeniser refuses a text that has been cut here
        except UnicodeError:
            raise InputError(
                f"{folder / path} is not {encoding.removesuffix('-sig')} text. "
                f"Remove it, or name its encoding: {option}encoding=cp1252, gbk or utf-16, for example."
            ) from None
        yield [path.as_posix(), text, path.parts[0]]
