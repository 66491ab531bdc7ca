"""Load a sentence-transformers model, identify its revision, and embed texts with it."""

import hashlib
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from imbauto.arrays import Floats, Ints, Labels
from imbauto.errors import ImbAutoError, format_exception

WEIGHT_SUFFIXES = (".safetensors", ".bin")
BATCH_TOKEN_COUNT = 1024


def resolve_text_model(text_model: object) -> tuple[str, str]:
    """Load `text_model`, and return its name or absolute directory, and its revision."""
    if not isinstance(text_model, str | PathLike) or not text_model:
        raise ImbAutoError(f"text_model must be a model's name or directory; got {text_model!r}.")
    directory = Path(text_model).expanduser()
    if directory.is_dir() or isinstance(text_model, PathLike):
        name = str(directory.resolve())
        revision = _hash_weights(directory)
    else:
        name, revision = text_model, _find_hub_revision(text_model)
    load_text_model(name, revision)
    return name, revision


@lru_cache(maxsize=1)
def load_text_model(name: str, revision: str) -> Any:
    """Return the model, from a local directory or else from the Hugging Face cache or hub."""
    _require_extra(name)
    is_local = Path(name).is_absolute()
    if is_local and not Path(name).is_dir():
        raise ImbAutoError(
            f"text_model must be an existing directory; got {name!r}. Copy the model to that path."
        )
    if is_local and (actual_revision := _hash_weights(Path(name))) != revision:
        raise ImbAutoError(
            f"The text_model in {name!r} must have revision {revision}, as at fit; got "
            f"{actual_revision}. Restore that directory, or fit again."
        )
    try:
        model_class = import_module("sentence_transformers").SentenceTransformer
        return model_class(name, revision=None if is_local else revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise _make_load_error(name, error) from error


def count_tokens(model: Any, texts: Labels) -> Ints:
    """Return the number of tokens that `model` reads of each text."""
    return np.array([model.preprocess([text])["input_ids"].numel() for text in texts])


def embed_texts(model: Any, texts: Labels, *, shows_progress: bool = False) -> Floats:
    """Return an embedding of norm 1 for each of `texts`."""
    # `encode` batches by characters, with which a third of the tokens of tweets are padding.
    token_counts = count_tokens(model, texts)
    order = token_counts.argsort(kind="stable")
    batch_indices = token_counts[order].cumsum() // BATCH_TOKEN_COUNT
    batches = np.split(texts[order], np.flatnonzero(np.diff(batch_indices)) + 1)
    progress = import_module("tqdm").tqdm(
        batches, "Embedding", unit="batch", leave=False, disable=not shows_progress
    )
    embeddings = [
        model.encode(
            batch.tolist(),
            batch_size=len(batch),
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        for batch in progress
    ]
    return np.vstack(embeddings)[order.argsort()]


def _find_hub_revision(name: str) -> str:
    _require_extra(name)
    # sentence-transformers accepts its own models without their namespace.
    repository = name if "/" in name else f"sentence-transformers/{name}"
    try:
        # The cache keeps a commit's files in a directory that is named after it.
        return Path(
            import_module("huggingface_hub").hf_hub_download(repository, "config.json")
        ).parent.name
    except (OSError, ValueError) as error:
        raise _make_load_error(name, error) from error


def _hash_weights(directory: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(directory.rglob("*")):
        if path.suffix in WEIGHT_SUFFIXES:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _require_extra(name: str) -> None:
    if find_spec("sentence_transformers") is None:
        raise ImbAutoError(
            f"text_model={name!r} requires the package sentence-transformers, which is not "
            'installed. Run pip install "imbauto[text]".'
        )


def _make_load_error(name: str, error: Exception) -> ImbAutoError:
    return ImbAutoError(
        f"text_model must be a sentence-transformers model; got {name!r}, which failed to load. "
        f"Install it with `hf download`, or pass its directory. {format_exception(error)}"
    )
