"""The files of a model folder. Free of torch, so that a path can be checked at once."""

from pathlib import Path

from dpcnn.errors import InputError

DESCRIPTION = "model.json"
VOCABULARY = "vocabulary.json"
WEIGHTS = "weights.safetensors"


def model_folder(path: Path) -> Path:
    """`path` if it is a model folder, or the one that it holds if it is a run's."""
    for folder in (path / "model", path):
        if (folder / DESCRIPTION).is_file():
            return folder
    raise InputError(f"{path} is not a model folder: it has no {DESCRIPTION}. Use the model/ folder of a run.")


def refuse_to_replace_other_files(folder: Path) -> None:
    """Saving replaces the whole folder, so it must be new, empty or a model's alone."""
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} - {".DS_Store"} if folder.is_dir() else {folder.name}
    if names and names != {DESCRIPTION, VOCABULARY, WEIGHTS}:
        raise InputError(
            f"{folder} holds other files than a model's, which saving would replace. Move them, or save elsewhere."
        )
