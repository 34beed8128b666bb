"""The wheel, as `pip install .` builds it."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import orchestra

ROOT = Path(__file__).parents[2]
FOLDERS = {"orchestra": "orchestra", "scenarios": "orchestra/scenarios", "workers": "workers"}


def test_it_holds_every_file_of_the_checkout_and_none_of_an_earlier_build(tmp_path):
    expected = set()
    for folder, package in FOLDERS.items():
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        expected |= {f"{package}/{path.relative_to(copy)}" for path in copy.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    left_over = tmp_path / "build/lib/orchestra/cluster/lua/claim.lua"
    left_over.parent.mkdir(parents=True)
    left_over.touch()

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    done = subprocess.run([sys.executable, "-c", build], cwd=tmp_path, capture_output=True, text=True, timeout=240)

    assert done.returncode == 0, done.stderr
    with ZipFile(tmp_path / f"dist/orchestra_batch-{orchestra.__version__}-py3-none-any.whl") as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
