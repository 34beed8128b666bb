"""Embeddings on ONNX Runtime, which is imported by the first use of a model."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestra.errors import InputError
from orchestra.retrieval.model_files import DEFAULT_MODEL, find_model
from orchestra.schemas.scenario import ONNX_PREFIX
from orchestra.text.languages import ENGLISH, votes

_MAX_CHARS = 4000  # the models read less than this, but would tokenise it all
_MAX_TOKENS = 256  # unless the model states its own
_MAX_THREADS = 4
_BLOCK = 256
_MAX_CAUSE_CHARS = 160
_loaded: dict[str, OnnxEmbedder] = {}


class ModelUnavailable(InputError):
    """The model cannot be had, or does not run, on this machine."""


def is_onnx(embedder: str | None) -> bool:
    return bool(embedder and embedder.startswith(ONNX_PREFIX))


def load(embedder: str, aside: Callable[[Callable[[], Any]], Any] = lambda work: work()) -> OnnxEmbedder:
    """The model that a policy names, downloaded if need be, and loaded once a process. `aside` runs the loading."""
    name = embedder.removeprefix(ONNX_PREFIX)
    if name in _loaded:
        return _loaded[name]
    try:
        folder, graph = find_model(name)
        english_only = name == DEFAULT_MODEL or _card_says_english(folder)
        return _loaded.setdefault(name, aside(partial(OnnxEmbedder, folder, graph, english_only)))
    except Exception as error:  # the hub, the tokeniser and the runtime raise their own kinds
        cause = str(error).strip().partition("\n")[0][:_MAX_CAUSE_CHARS] or type(error).__name__
        raise ModelUnavailable(f"cannot load the embedding model {name} ({cause})") from error


class OnnxEmbedder:
    """Any thread may use it. Texts go one at a time: in a batch, a quantised model's vectors sway each other."""

    def __init__(self, folder: Path, graph: Path, english_only: bool) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its builds report to their maker, from the import on
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self.english_only = english_only
        self._prompts = _settings(folder / "config_sentence_transformers.json").get("prompts") or {}
        self._first_token = _settings(folder / "1_Pooling/config.json").get("pooling_mode_cls_token")
        self._tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(
            _settings(folder / "sentence_bert_config.json").get("max_seq_length") or _MAX_TOKENS
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors are raised too
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._dimensions = len(self._embed("a"))

    def query(self, text: str) -> NDArray[np.float32]:
        """Zeros, if the model lacks the text's language."""
        if self.english_only and not _leans_english(text, unsure=True):
            return np.zeros(self._dimensions, dtype=np.float32)
        return self._embed(self._prompts.get("query", "") + text)

    def records(
        self, texts: Sequence[str], languages: Sequence[str], report: Callable[[int, int], None]
    ) -> NDArray[np.float32]:
        """A unit vector for each text, and zeros for one that is empty or in a language that the model lacks."""
        from tqdm import tqdm

        if self.english_only:
            texts = [
                text if language == ENGLISH or _leans_english(text, unsure=False) else ""
                for text, language in zip(texts, languages, strict=True)
            ]
        prompt = self._prompts.get("document") or self._prompts.get("passage", "")
        vectors = np.zeros((len(texts), self._dimensions), dtype=np.float32)
        bar = tqdm(total=len(texts), desc="embedding", unit=" records", delay=2, leave=False, disable=None)
        with bar, ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
            for start in range(0, len(texts), _BLOCK):
                report(start, len(texts))
                block = enumerate(texts[start : start + _BLOCK], start)
                if rows := [row for row, text in block if text]:
                    vectors[rows] = list(threads.map(self._embed, [prompt + texts[row] for row in rows]))
                bar.update(min(_BLOCK, len(texts) - start))
        return vectors

    def _embed(self, text: str) -> NDArray[np.float32]:
        whole = text[:_MAX_CHARS].encode(errors="replace").decode()  # the tokeniser refuses half a character
        ids = np.array([self._tokenizer.encode(whole).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [output] = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        if output.ndim == 2:  # a vector for each token
            output = output[0] if self._first_token else output.mean(axis=0)
        return np.asarray(output / (np.linalg.norm(output) or 1.0), dtype=np.float32)


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _card_says_english(folder: Path) -> bool:
    """Whether English is the only `language` in the front matter of the model's card."""
    import yaml

    card = (folder / "README.md").read_text(encoding="utf-8") if (folder / "README.md").is_file() else ""
    front = yaml.safe_load(card.split("\n---")[0]) if card.startswith("---") else None
    return (front or {}).get("language") in ("en", ["en"])


def _leans_english(text: str, *, unsure: bool) -> bool:
    """For a text that may be too short to name its language. `unsure` is the result if nothing speaks for any."""
    tally = votes(text)
    return tally.get(ENGLISH, 0) == max(tally.values()) if tally else unsure
