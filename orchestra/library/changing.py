"""Adds answers to a library's contents, says what that changed, and removes entries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from orchestra.errors import InputError
from orchestra.library.entries import Entry
from orchestra.library.file import Contents, Line
from orchestra.library.sameness import Key, id_of, key_of, stands_alone
from orchestra.schemas.questions import PRECEDENT_PREFIX, lone_question
from orchestra.sheets.answers import NO_ANSWER, Answered
from orchestra.sheets.result_table import field_text

CONTRADICTED = "asked more than once, with different answers"


@dataclass
class Offer:
    """What a source has for a library."""

    entries: dict[Key, Entry] = field(default_factory=dict)
    reused: set[Key] = field(default_factory=set)  # these do not make an entry younger
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # ids, by reason
    doubtful: int = 0


@dataclass
class Changes:
    added: list[Entry] = field(default_factory=list)
    replaced: list[tuple[Entry, Entry]] = field(default_factory=list)  # old and new
    renewed: int = 0  # the same answer, with new quotes or a later approval
    unchanged: int = 0


def offer_of(answers: Iterable[Answered], source: str, by: str, at: datetime) -> Offer:
    """`by` and `at` are for answers that carry no approval of their own."""
    offer, rivals = Offer(), defaultdict[Key, list[tuple[Answered, Entry]]](list)
    for each in answers:
        has_answer = each.answer.strip() or any(value is not None for value in each.fields.values())
        if each.left_out or not (has_answer and each.question.question.strip()):
            offer.left_out[each.left_out or NO_ANSWER].append(each.question.id)
            continue
        entry = Entry(
            question=each.question.question.strip(),
            answer=each.answer,
            fields=dict(each.fields),
            context=each.question.context,
            scope=each.question.scope,
            quotes=[quote for quote in each.quotes if quote.text and not quote.source.startswith(PRECEDENT_PREFIX)],
            by=each.by or by,
            at=each.at or at,
            added_from=source,
        )
        rivals[key_of(entry)].append((each, entry))
    for key, found in rivals.items():
        found = [(each, entry) for each, entry in found if each.at] or found  # an approval outranks the others
        each, entry = found[0]
        if any(_said(other) != _said(entry) for _, other in found):
            offer.left_out[CONTRADICTED] += [each.question.id for each, _ in found]
            continue
        offer.entries[key] = entry
        offer.doubtful += each.is_doubtful
        if each.is_reused:
            offer.reused.add(key)
    return offer


def add(contents: Contents, offer: Offer) -> Changes:
    lines: defaultdict[Key, list[Line]] = defaultdict(list)
    for line in contents.lines:
        lines[key_of(line.entry)].append(line)
    held, offered, changes = _by_question(lines), _by_question(offer.entries), Changes()
    for key, entry in offer.entries.items():
        bare, old_key = key._replace(setting=()), key
        if len(held[bare]) == len(offered[bare]) == 1 and stands_alone(entry.question):
            old_key = held[bare][0]  # the same question, under another section
        if old_key not in lines:
            changes.added.append(entry)
            lines[key] = [Line.of(entry)]
            continue
        old = max((line.entry for line in reversed(lines[old_key])), key=lambda entry: entry.at)
        entry = entry.model_copy(update=old.model_extra)
        if _said(entry) != _said(old):
            changes.replaced.append((old, entry))
        elif _renews(entry, old) and key not in offer.reused:
            entry = old.model_copy(update={name: getattr(entry, name) for name in ("quotes", "by", "at", "added_from")})
            changes.renewed += 1
        else:
            changes.unchanged += 1
            continue
        lines[old_key] = [Line.of(entry)]
    contents.lines = [line for found in lines.values() for line in found]
    return changes


def remove(contents: Contents, names: Iterable[str]) -> list[Line]:
    """Each name is an id or a question. Raises InputError, and removes nothing, unless each means one entry."""
    ids = [id_of(line.entry) for line in contents.lines]
    by_wording = defaultdict(set)
    for id, line in zip(ids, contents.lines, strict=True):
        by_wording[key_of(lone_question(line.entry.question)).wording].add(id)
    meant: set[str] = set()
    for name in names:
        found = {name} if name in ids else by_wording[key_of(lone_question(name)).wording]
        if len(found) != 1:
            problem = f"{len(found)} entries ({', '.join(sorted(found)[:5])})" if found else "no entry"
            raise InputError(f"{name[:100]!r} names {problem}, so nothing was removed; `library list` shows the ids")
        meant |= found
    removed = [line for id, line in zip(ids, contents.lines, strict=True) if id in meant]
    contents.lines = [line for id, line in zip(ids, contents.lines, strict=True) if id not in meant]
    return removed


def _by_question(keys: Iterable[Key]) -> defaultdict[Key, list[Key]]:
    grouped = defaultdict(list)
    for key in keys:
        grouped[key._replace(setting=())].append(key)
    return grouped


def _said(entry: Entry) -> tuple[str, dict[str, str]]:
    """A sheet gives values as text, and true as TRUE."""
    values = {name: field_text(value).casefold() for name, value in entry.fields.items() if value is not None}
    return entry.answer.strip(), values


def _renews(new: Entry, old: Entry) -> bool:
    """An entry never gives up its quotes for none."""
    if new.quotes:
        return {quote.text for quote in new.quotes} != {quote.text for quote in old.quotes}
    return not old.quotes and new.at.date() > old.at.date()
