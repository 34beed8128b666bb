"""What a row of `--each-document` takes, as the documents grow in number."""

import random
import time
from itertools import islice

from orchestra import MockProvider, Orchestrator, Scenario
from orchestra.sheets.questions import as_questions
from orchestra.sheets.scoping import ScopedQuestions, Scoping

RECORDS_EACH = 30
TIMED_ROWS = 500
WORDS = [
    f"{a}{b}{c}{d}" for a in "bdfgklmnprt" for b in "aeiou" for c in "bdgklmnprt" for d in ("an", "ol", "ix", "um")
]
FREQUENCIES = [1 / rank for rank in range(1, len(WORDS) + 1)]


def each_document():
    """Ten questions of each document of 30 records, on an offline mock."""
    few, many = _row_ms(60), _row_ms(2_000)
    return {"CPU ms a row, 60 documents": few, "CPU ms a row, 2,000 documents": many, "2,000 / 60": many / few}


def _row_ms(documents):
    chance = random.Random(1)

    def words(count):
        return " ".join(chance.choices(WORDS, FREQUENCIES, k=count))

    asked = as_questions([f"What is {words(4)}?" for _ in range(10)])
    knowledge = [{"id": "documents", "text": "Documents"}]
    for file in range(documents):
        knowledge.append({"id": f"f{file}", "text": f"File {file}", "parent": "documents"})
        knowledge += [
            {"id": f"f{file}-{at}", "text": f"{words(40)}.", "parent": f"f{file}", "location": f"{file}.md"}
            for at in range(RECORDS_EACH)
        ]
    scenario = Scenario(
        name="documents",
        knowledge=knowledge,
        profiles=[{"name": "default", "provider": "a"}],
        roles=[{"name": "answerer", "profile": "default", "system_prompt": "Answer."}],
    )
    orchestrator = Orchestrator(scenario, [MockProvider("a", latency_s=0)])
    rows = iter(ScopedQuestions(asked, scenario, Scoping(each_document=True)))
    orchestrator.run(next(rows))  # indexing is not counted
    started = time.process_time()
    for question in islice(rows, TIMED_ROWS):
        orchestrator.run(question)
    return 1000 * (time.process_time() - started) / TIMED_ROWS
