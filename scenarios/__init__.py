"""The bundled scenarios and their sample questions. pyproject.toml installs this folder as `orchestra.scenarios`."""
