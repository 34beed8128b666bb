"""What a single process takes: to answer a question, and to start."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.corpus import make_questions, make_scenario
from benchmarks.rig import ONE_THREAD, rig


def records(peer_python=None):
    """`Orchestrator.run` on offline mocks, by the number of records."""
    small, large = make_scenario(10_000), make_scenario(100_000)
    ours = _question_ms(sys.executable, "orchestra", small, 1_000)
    more = _question_ms(sys.executable, "orchestra", large, 1_000)
    figures = {"CPU ms at 10,000": ours, "CPU ms at 100,000": more, "100,000 / 10,000": more / ours}
    if peer_python:
        theirs = _question_ms(peer_python, "poincare_orchestra", small, 40)
        figures |= {"poincare-orchestra's CPU ms at 10,000": theirs, "theirs / ours": theirs / ours}
    return figures


def _question_ms(python, package, scenario, count):
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "scenario.json"), Path(folder, "questions.txt")
        files[0].write_text(scenario.model_dump_json(exclude_unset=True), "utf-8")
        files[1].write_text("\n".join(make_questions(scenario, count + 1)), "utf-8")
        command = [python, Path(__file__).with_name("question_cpu.py"), package, *files]
        return 1000 * float(subprocess.check_output(command, env=ONE_THREAD))


def startup():
    """Wall time of a command, against `python -c "import pydantic, redis"`; 15 of each, in turns."""
    orchestra = Path(sys.executable).with_name("orchestra")
    commands = {
        "imports": [sys.executable, "-c", "import pydantic, redis"],
        "--help": [orchestra, "--help"],
        "status": [orchestra, "status"],
    }
    seconds = {name: [] for name in commands}
    with rig() as cluster:
        cluster.launch()
        cluster.answer(["How many crates does the Arden depot store?"])
        for name in [*commands] * 15:
            started = time.perf_counter()
            subprocess.run(commands[name], env=cluster.env, check=True, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - started)
    imports = median(seconds.pop("imports"))
    return {"the imports, ms": 1000 * imports} | {
        f"{name} / imports": median(s) / imports for name, s in seconds.items()
    }
