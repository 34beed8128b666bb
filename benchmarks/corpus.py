"""A made-up knowledge base of any size, whose words are spread as a language's are, and questions about it."""

import random
from itertools import accumulate, product

from orchestra import Scenario

COMMON = ("the", "of", "and", "in", "to", "is", "for", "with", "that", "by")
WORDS = [*COMMON, *map("".join, product(*[map("".join, product("bdfgklmnprstv", "aeiou")) for _ in range(3)]))]
random.Random(0).shuffle(rest := WORDS[len(COMMON) :])
WORDS[len(COMMON) :] = rest[:60_000]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
RECORDS_IN_A_SECTION = 20
SECTIONS_IN_A_BRANCH = 25


def _words(chance, count):
    return chance.choices(WORDS, cum_weights=ZIPF, k=count)


def _sentence(chance):
    words = _words(chance, chance.randint(10, 20))
    words.insert(chance.randrange(1, len(words)), str(chance.randint(2, 5000)))
    return " ".join(words).capitalize() + "."


def make_scenario(records):
    """Sections under branches under a root. A record has four sentences: about 450 characters."""
    chance, knowledge = random.Random(1), [{"id": "root", "text": "Archive"}]

    def add(parent, text):
        knowledge.append({"id": f"r{len(knowledge)}", "parent": parent, "text": text})
        return knowledge[-1]["id"]

    def title():
        return " ".join(chance.sample(WORDS[1000:], 2)).title()

    while len(knowledge) < records:
        branch = add("root", title())
        for _ in range(SECTIONS_IN_A_BRANCH):
            section = add(branch, title())
            for _ in range(RECORDS_IN_A_SECTION):
                add(section, " ".join(_sentence(chance) for _ in range(4)))
    return Scenario(
        name="archive",
        title="Archive",
        description="Made-up records.",
        knowledge=knowledge[:records],
        profiles=[{"name": "first", "provider": "a"}, {"name": "second", "provider": "b"}],
        roles=[{"name": "clerk", "description": "Clerk", "system_prompt": "Answer briefly.", "profile": "first"}],
        tasks=[],
    )


def make_questions(scenario, count, seed=2):
    """Distinct questions, each of eight neighbouring words of one record."""
    chance, questions = random.Random(seed), {}
    texts = [item.text for item in scenario.knowledge if item.text.endswith(".")]
    assert count <= 150 * len(texts), "too few records for so many distinct questions"
    while len(questions) < count:
        words = chance.choice(texts).lower().replace(".", "").split()
        start = chance.randrange(len(words) - 8)
        phrase = " ".join(word for word in words[start : start + 8] if word != "and")
        questions[f"{chance.choice(('What', 'Which', 'When', 'Where'))} {phrase}?"] = None
    return list(questions)
