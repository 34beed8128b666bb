"""Names the embedder of a scenario that is made from documents."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from orchestra.schemas.scenario import ONNX_PREFIX, Scenario
from orchestra.text.languages import ENGLISH, language_of

VARIABLE = "ORCHESTRA_EMBEDDER"
OFF = "off"


def with_embedder(scenario: Scenario, name: str | None, say: Callable[[str], None]) -> Scenario:
    """`name` is a model on the hub, a folder or OFF. A model that cannot be had, or lacks the language, is left out."""
    name = name or os.environ.get(VARIABLE)
    if name == OFF:
        return scenario
    from orchestra.retrieval import onnx_embedder
    from orchestra.retrieval.model_files import DEFAULT_MODEL, is_folder

    if name and (is_folder(name) or Path(name).is_dir()):
        name = str(Path(name).absolute())
    embedder = ONNX_PREFIX + (name or DEFAULT_MODEL)
    try:
        # The default is not downloaded for documents that it could not read.
        if (not name or onnx_embedder.load(embedder).english_only) and _has_no_english(scenario):
            say(f"searching by words alone: {name or DEFAULT_MODEL} knows only English")
            return scenario
        onnx_embedder.load(embedder)
    except onnx_embedder.ModelUnavailable as error:
        say(f"searching by words alone: {error}")
        return scenario
    return scenario.model_copy(update={"policy": scenario.policy.model_copy(update={"embedder": embedder})})


def _has_no_english(scenario: Scenario) -> bool:
    """Documents whose records are all too short to tell are taken for English."""
    told = filter(None, (language_of(item.text) for item in scenario.knowledge))
    return next(told, ENGLISH) != ENGLISH and ENGLISH not in told
