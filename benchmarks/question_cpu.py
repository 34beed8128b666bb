"""Prints the CPU seconds of a question: python question_cpu.py PACKAGE SCENARIO QUESTIONS.

It uses only the public names that `orchestra` and `poincare_orchestra` share, so either's interpreter can run it.
"""

import logging
import sys
import time
from importlib import import_module
from pathlib import Path


def main(package_name, scenario_path, questions_path):
    logging.disable(logging.WARNING)
    package = import_module(package_name)
    scenario = package.load_scenario(scenario_path)
    orchestrator = package.Orchestrator(scenario, [package.MockProvider(name, latency_s=0) for name in "ab"])
    first, *questions = Path(questions_path).read_text("utf-8").splitlines()
    orchestrator.run(first)  # loading and indexing are not counted
    started = time.process_time()
    for question in questions:
        orchestrator.run(question)
    print((time.process_time() - started) / len(questions))


if __name__ == "__main__":
    main(*sys.argv[1:])
