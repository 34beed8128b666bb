"""What filling a long questionnaire takes of the `fill` command itself, beside a cluster that answers it."""

import os

from xlsxwriter import Workbook

from benchmarks.rig import rig
from tests.support.cluster import depots, questions

SIZES = (2_000, 20_000)
SECTION_ROWS = 50


def write_form(path, count):
    with Workbook(path) as book:
        sheet, bold = book.add_worksheet("Questions"), book.add_format({"bold": True})
        sheet.write_row(0, 0, ["ID", "Question", "Answer", "Comment"], bold)
        row = 0
        for number, question in enumerate(questions(count)):
            if number % SECTION_ROWS == 0:
                row += 1
                sheet.merge_range(row, 0, row, 3, f"Part {number // SECTION_ROWS + 1}", bold)
            row += 1
            sheet.write_row(row, 0, [f"Q-{number}", question])
        sheet.data_validation(1, 2, row, 2, {"validate": "list", "source": ["Yes", "No"]})


def fill():
    """`fill --report` on a short and a long workbook, with offline mocks."""
    figures, cpu = {}, []
    for count in SIZES:
        with rig() as cluster:
            write_form(cluster.folder / "form.xlsx", count)
            depots().to_file(cluster.folder / "depots.json")
            cluster.launch(slots=64)
            process = cluster.start("fill", "depots.json", "form.xlsx", "-o", "filled.xlsx", "--report", "review.html")
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            assert f"{count:,} filled in" in process.log.read_text(), process.log.read_text()
            cpu.append(usage.ru_utime + usage.ru_stime)
            figures |= {f"peak MB, {count:,} questions": usage.ru_maxrss / 1024, f"CPU s, {count:,} questions": cpu[-1]}
    return figures | {"CPU of the long one against the short": cpu[1] / cpu[0]}
