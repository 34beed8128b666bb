"""Peak memory of submitting and exporting a large sheet: python -m benchmarks.large_files [ROWS]."""

import csv
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from openpyxl import Workbook

from benchmarks.rig import peak_mb
from orchestra import Orchestrator, load_scenario
from orchestra.answering.rows import make_row
from orchestra.cluster.client.submission import Submission
from orchestra.sheets.questions import QuestionFile
from tests.support.cluster import Cluster


def write_sheets(folder, scenario, count):
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    with (folder / "questions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        for number in range(count + 1):
            question = f"{scenario.tasks[number % len(scenario.tasks)].question} ({number})"
            cells = [f"{number:07}", question, f"Note {number}"] if number else ["id", "question", "note"]
            table.writerow(cells)
            sheet.append(cells)
    workbook.save(folder / "questions.xlsx")


def finished_batch(cluster, scenario):
    """A batch whose rows reuse a few real runs, since answering them all is not what is measured."""
    runs = [Orchestrator(scenario).run(task.question) for task in scenario.tasks]
    questions = QuestionFile(cluster.folder / "questions.csv")
    rows = ((index, make_row(question, runs[(index + 1) % len(runs)])) for index, question in enumerate(questions))
    submission = Submission(scenario, questions, use_cache=False)
    submission.prepare(cluster.store, print)
    return submission.submit(cluster.store, rows)


def report(cluster, name, *args):
    started = time.monotonic()
    process = cluster.start(*args)
    # The peak that wait4 reports would start from this process's own.
    peak = 0
    while process.poll() is None:
        with suppress(IndexError):  # it has just ended
            peak = peak_mb(process)
        time.sleep(0.02)
    assert process.returncode == 0, process.log.read_text()
    print(f"{name}: {peak:.0f} MB, {time.monotonic() - started:.0f} s", flush=True)


def main(count=100_000):
    scenario = load_scenario("support_kb")
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
        write_sheets(cluster.folder, scenario, count)
        for suffix in ("csv", "xlsx"):
            report(cluster, f"submit {count:,} rows of .{suffix}", "submit", "support_kb", f"questions.{suffix}")
        batch = finished_batch(cluster, scenario)
        for suffix in ("jsonl", "csv", "xlsx", "html"):
            report(cluster, f"export {count:,} rows to .{suffix}", "results", batch, "-o", f"answers.{suffix}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
