"""What a library's lookup adds to a question, as the library grows."""

import random
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.scopes import FREQUENCIES, WORDS
from orchestra import Question, Scenario
from orchestra.answering.reuse import Reuse
from orchestra.library.entries import Entry
from orchestra.library.lookup import Library
from orchestra.schemas.calls import Quote

RECORDS = 2_000
TIMED_QUESTIONS = 500
SAME, SIMILAR, NEW = (f"CPU ms for {kind} question" for kind in ("the same", "a similar", "a new"))


def lookup():
    """Questions of eight words, whose entries quote one of 2,000 records. Every record's id has changed since."""
    few, many = _timings(500), _timings(50_000)
    figures = {f"{label}, 50,000 entries": value for label, value in many.items()}
    return figures | {"a similar question, 50,000 / 500 entries": many[SIMILAR] / few[SIMILAR]}


def _timings(size):
    chance = random.Random(1)

    def words(count):
        return " ".join(chance.choices(WORDS, FREQUENCIES, k=count))

    facts = [f"{words(20).capitalize()}." for _ in range(RECORDS)]
    scenario = Scenario(
        name="documents",
        knowledge=[{"id": f"r{at}", "text": fact, "location": f"{at // 40}.md"} for at, fact in enumerate(facts)],
        profiles=[{"name": "default", "provider": "a"}],
        roles=[{"name": "answerer", "profile": "default", "system_prompt": "Answer."}],
    )
    approved, now = [f"What is {words(6)}?" for _ in range(size)], datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "library.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for text in approved:
                at = chance.randrange(RECORDS)
                quote = Quote(source=f"old{at}", text=facts[at], location=f"{at // 40}.md")
                print(Entry(question=text, answer=words(30), quotes=[quote], at=now).model_dump_json(), file=file)
        started = time.process_time()
        reuse = Reuse(Library.load(path), scenario)
        reuse.look_up(Question(id="1", question=f"What is {words(6)}?"))  # builds the index
        timings = {"CPU s to load and index, once": time.process_time() - started}

    known = chance.sample(approved, TIMED_QUESTIONS)
    kinds = {
        SAME: (known, lambda found: found.row),
        SIMILAR: ([f"{text[:-1]} {words(1)}?" for text in known], lambda found: found.question.library.similar),
        NEW: ([f"What is {words(6)}?" for _ in known], lambda found: not found.row),
    }
    for label, (texts, is_as_meant) in kinds.items():
        questions = [Question(id="1", question=text) for text in texts]
        started = time.process_time()
        as_meant = sum(bool(is_as_meant(reuse.look_up(question))) for question in questions)
        timings[label] = 1000 * (time.process_time() - started) / len(questions)
        assert as_meant > 0.9 * len(questions), label
    return timings
