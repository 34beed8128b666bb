"""A policy's models, on ONNX Runtime or from the `neural` extra. Each is loaded by its first use, once a process."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from orchestra.errors import InputError
from orchestra.retrieval import onnx_embedder
from orchestra.retrieval.onnx_embedder import is_onnx
from orchestra.schemas.scenario import ControllerPolicy

Setting = Literal["embedder", "reranker"]

_MAX_CHARS = 4000  # the models read less than this, but would tokenise it all
_BLOCK = 256
_RETRY_AFTER_S = 60.0
_failures: dict[tuple[Setting, str], tuple[float, str]] = {}
_loading = threading.Lock()
_lock = threading.Lock()  # a tokeniser must not be used by two threads at once


def check_available(policy: ControllerPolicy) -> None:
    """Refuse a policy whose models cannot run here, as far as that shows without loading them."""
    if policy.embedder and not is_onnx(policy.embedder):
        _check("embedder", policy.embedder)
    if policy.reranker:
        _check("reranker", policy.reranker)


def load_models(policy: ControllerPolicy) -> None:
    """Load the extra's models ahead of the first search, while searches with other models go on."""
    if policy.embedder and not is_onnx(policy.embedder):
        with _loading:
            _model("embedder", policy.embedder)
    if policy.reranker:
        with _loading:
            _model("reranker", policy.reranker)


def embed_records(name: str, texts: Sequence[str], report: Callable[[int, int], None]) -> NDArray[np.float32]:
    blocks = []
    for start in range(0, len(texts), _BLOCK):
        report(start, len(texts))
        block = [text[:_MAX_CHARS] for text in texts[start : start + _BLOCK]]
        with _lock:
            model = _model("embedder", name)
            blocks.append(model.encode_document(block, normalize_embeddings=True, show_progress_bar=False))
    return np.concatenate(blocks, dtype=np.float32)


def embed_query(name: str, query: str) -> NDArray[np.float32]:
    if is_onnx(name):
        return onnx_embedder.load(name).query(query)
    with _lock:
        vector = _model("embedder", name).encode_query(query[:_MAX_CHARS], show_progress_bar=False)
    return np.asarray(vector, dtype=np.float32)


def relevance(name: str, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
    """A cross-encoder's opinion of each text: 1 for the best, 0 for the worst, whatever the model's own scale."""
    pairs = [(query[:_MAX_CHARS], text[:_MAX_CHARS]) for text in texts]
    with _lock:
        scores = _model("reranker", name).predict(pairs, batch_size=4, show_progress_bar=False)
    return np.asarray((scores - scores.min()) / (np.ptp(scores) or 1.0), dtype=np.float32)


def _check(setting: Setting, name: str) -> None:
    if find_spec("sentence_transformers") is None:
        raise InputError(f"policy.{setting} needs the neural extra: in Orchestra's folder, run pip install '.[neural]'")
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise InputError(f"policy.{setting}: there is no model folder {name}")


def _model(setting: Setting, name: str) -> Any:
    """A failure is remembered for a while, so that a batch does not ask the model hub again for every question."""
    until, message = _failures.get((setting, name), (0.0, ""))
    if time.monotonic() < until:
        raise InputError(message)
    try:
        return _load(setting, name)
    except InputError as error:
        _failures[setting, name] = (time.monotonic() + _RETRY_AFTER_S, str(error))
        raise


@lru_cache(maxsize=4)
def _load(setting: Setting, name: str) -> Any:
    _check(setting, name)
    from sentence_transformers import CrossEncoder, SentenceTransformer

    try:
        model = (SentenceTransformer if setting == "embedder" else CrossEncoder)(name, trust_remote_code=False)
    except Exception as error:  # the hub, the file formats and each architecture raise their own kinds
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"policy.{setting}: cannot load the model {name}: {cause}") from error
    # An embedder loads as a cross-encoder too, with a scoring layer of random weights.
    if setting == "reranker" and (
        model.num_labels != 1 or any(kind.endswith("Model") for kind in model.config.architectures or ())
    ):
        raise InputError(f"policy.reranker: {name} is not a cross-encoder that gives one score")
    return model
