"""The real default embedder, and documents in which only it finds an answer."""

import os

import pytest

from orchestra.retrieval import onnx_embedder
from orchestra.retrieval.model_files import DEFAULT_MODEL, find_model

EMBEDDER = f"onnx:{DEFAULT_MODEL}"
VETTED = "Are new hires vetted?"
DOCUMENTS = {
    "screening.md": "# Background checks\n\nAll employees undergo a criminal background check before their start date.",
    "backups.md": "# Backups\n\nBackups are kept for 35 days.",
    "passwords.md": "# Passwords\n\nA password has at least twelve characters.",
}


def model_folder():
    """Skips the test on a machine that is offline and lacks the model, unless it runs CI."""
    try:
        onnx_embedder.load(EMBEDDER)
    except onnx_embedder.ModelUnavailable as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return find_model(DEFAULT_MODEL)[0]


def write_documents(folder, documents=DOCUMENTS):
    (folder / "docs").mkdir(exist_ok=True)
    for name, text in documents.items():
        (folder / "docs" / name).write_text(text, "utf-8")
    return folder / "docs"
