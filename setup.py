"""One change to setuptools' build. The package itself is described in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class FreshBuild(build_py):
    """setuptools never empties build/, so a wheel would hold the modules and Lua scripts of an earlier checkout too."""

    def run(self) -> None:
        for package in {name.partition(".")[0] for name in self.packages}:
            shutil.rmtree(Path(self.build_lib, package), ignore_errors=True)
        super().run()


setup(cmdclass={"build_py": FreshBuild})
