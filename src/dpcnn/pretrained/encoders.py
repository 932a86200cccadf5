"""Loads a Hugging Face encoder, for word vectors or as a teacher."""

from pathlib import Path
from typing import Any

from dpcnn.errors import InputError, cause_of
from dpcnn.storage import file_digest


def load_encoder(name: str, setting: str) -> tuple[Any, Any]:
    """Its tokeniser and its network. `setting` is where the name came from."""
    import huggingface_hub
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    huggingface_hub.logging.set_verbosity_error()
    try:
        return transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name).float()
    except (OSError, ValueError) as error:
        cause = cause_of(error)
        raise InputError(
            f"Could not load the encoder {name}: {cause}\nSet {setting} to a Hugging Face model or a local folder."
        ) from None


def source_key(source: str) -> list[str]:
    """What stands for a source in a cache key: a local file's or model's bytes, or a Hub model's name."""
    path = Path(source)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file_digest(file) for file in files if file.is_file()] or [source]
