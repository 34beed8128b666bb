"""Finds the files of an ONNX embedding model: in a folder, in the hub's cache, or else on the hub."""

from __future__ import annotations

import logging
import os
from pathlib import Path

log = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"  # it knows only English, though its card does not say so
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # so that every host makes the same vectors
_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the quicker first
_SETTINGS = (
    "tokenizer.json",
    "README.md",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
_HUB_TIMEOUT_S = 5


def is_folder(name: str) -> bool:
    return name.startswith(".") or Path(name).is_absolute()


def find_model(name: str) -> tuple[Path, Path]:
    """The model's folder and its graph. A name on the hub may end in `@revision`."""
    if is_folder(name):
        return Path(name), Path(name, _choose([graph for graph in _GRAPHS if Path(name, graph).is_file()]))
    repository, _, revision = name.partition("@")
    return _from_hub(repository, revision or (_DEFAULT_REVISION if name == DEFAULT_MODEL else "main"))


def _from_hub(repository: str, revision: str) -> tuple[Path, Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    for graph in _GRAPHS:
        if isinstance(path := hub.try_to_load_from_cache(repository, graph, revision=revision), str):
            break
    else:
        # Unlike a download, this is tried once, so a machine that is offline finds out quickly.
        listing = hub.model_info(repository, revision=revision, timeout=_HUB_TIMEOUT_S)
        held = {file.rfilename for file in listing.siblings or ()}
        graph = _choose([graph for graph in _GRAPHS if graph in held])
        log.warning("downloading the embedding model %s, which is kept for later runs", repository)
        for file in (*_SETTINGS, f"{graph}_data"):
            if file in held:
                hub.hf_hub_download(repository, file, revision=revision)
        path = hub.hf_hub_download(repository, graph, revision=revision)  # last, so it shows that all is there
    return Path(path).parents[graph.count("/")], Path(path)


def _choose(graphs: list[str]) -> str:
    if not graphs:
        raise FileNotFoundError("found no model.onnx or onnx/model.onnx")
    return graphs[0]
