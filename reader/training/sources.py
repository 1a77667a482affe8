"""A run's files: which they are, and that those of a resumed run are the ones it started with."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from reader.data.cache import Loading, start_loading, vectors_fingerprint
from reader.data.download import fetch_defaults
from reader.data.hub import fetch
from reader.data.pieces import TABLE_FILES
from reader.data.prepared import fingerprint
from reader.errors import InputError
from reader.formats.examples import Examples
from reader.formats.files import is_repository
from reader.formats.load import load_examples
from reader.formats.settings import flag
from reader.training.checkpoint import Checkpoint
from reader.training.request import Request
from reader.training.settings import Settings


class Sources(NamedTuple):
    train: Path
    dev: Examples | None
    loading: Loading | None  # the load of the vectors, if the model has none yet
    fingerprints: dict[str, str | None]  # that of the vectors is None until `loading` gives it


def gather(request: Request, needs_vectors: bool, loading: Loading | None) -> Sources:
    """Find and fingerprint a run's files. `loading` is the load of the user's vector file, if it has begun."""
    train, dev, vectors = _files(request.settings, needs_vectors)
    loading = (loading or start_loading(vectors, request.values.get("vector_size"))) if vectors else None
    fingerprints = {"train": fingerprint(train), "dev": fingerprint(dev) if dev else None, "vectors": None}
    if checkpoint := request.checkpoint:
        # A resumed run uses the vectors in its folder. Their source matters only if the user names one.
        if (named := request.given.get("vectors")) != "none":
            source = named and _vectors(named)
            fingerprints["vectors"] = vectors_fingerprint(source) if source else checkpoint.fingerprints["vectors"]
        _refuse_other_data(checkpoint, fingerprints, {"train": train, "dev": dev, "vectors": named})
    return Sources(train, _labelled(dev) if dev else None, loading, fingerprints)


def _files(settings: Settings, needs_vectors: bool) -> tuple[Path, Path | None, Path | None]:
    """The training, dev and vector files, downloaded where the user named none."""
    paths = {name: Path(path) for name in ("train", "dev") if (path := getattr(settings, name))}
    for path in paths.values():
        path.stat()  # report a mistyped name before any download
    glove = needs_vectors and settings.vectors in (None, "glove")
    if needs_vectors and not glove and settings.vectors != "none":
        paths["vectors"] = _vectors(str(settings.vectors))
    if settings.sample:
        paths |= {name: Path(str(resources.files("reader") / "sample" / f"{name}.json")) for name in ("train", "dev")}
    paths = fetch_defaults(squad="train" not in paths, glove=glove) | paths
    return paths["train"], paths.get("dev"), paths.get("vectors")


def _vectors(name: str) -> Path:
    """A file of word vectors, or a folder with a token table."""
    if name == "glove":
        return fetch_defaults(squad=False, glove=True)["vectors"]
    if is_repository(name):
        return fetch(name, TABLE_FILES, "file or folder for --vectors")
    Path(name).stat()
    return Path(name)


def _refuse_other_data(checkpoint: Checkpoint, fingerprints: Mapping[str, Any], paths: Mapping[str, Any]) -> None:
    for name, digest in fingerprints.items():
        if digest != checkpoint.fingerprints[name]:
            before = getattr(checkpoint.settings, name) or ("the default" if checkpoint.fingerprints[name] else "none")
            raise InputError(
                f"cannot resume with other data: {flag(name)} {paths[name]} differs in content from what the run "
                f"started with ({before}); to fine-tune on new data, use --init"
            )


def _labelled(path: Path) -> Examples:
    examples = load_examples(path)
    if all(example.answers is None for example in examples):
        raise InputError(f"{path}: a dev file needs answers to score against, and this one has none")
    return examples
