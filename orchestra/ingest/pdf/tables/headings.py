"""The headings of a table that has no drawn cells."""

from __future__ import annotations

from itertools import pairwise

from orchestra.ingest.pdf.pages import Box, Run
from orchestra.ingest.pdf.tables.found import Span
from orchestra.ingest.pdf.tables.phrases import Line, is_figure, is_year, joined, middle
from orchestra.ingest.pdf.tables.regions import MAX_HEADER_LINES, has_figures, settled_columns, under

_LONG_NOTE = 25


def header_length(lines: list[Line]) -> int:
    """How many of the first lines can only be headings. With 0, the model of a table judges by the words."""
    length = _above_figures(lines) or _in_bold(lines)
    is_compact = all(below.top - above.bottom < 1.5 * above.size for above, below in pairwise(lines[:length]))
    return length if is_compact and length <= MAX_HEADER_LINES else 0


def _in_bold(lines: list[Line]) -> int:
    length = next((at for at, line in enumerate(lines) if has_figures(line) or not line.phrases[-1].bold), 0)
    while length and len(lines[length - 1].phrases) == 1 and lines[length - 1].phrases[0].left < _left(lines) + 5:
        length -= 1
    stands_out = 2 * sum(line.phrases[-1].bold for line in lines[length:]) < len(lines) - length
    return length if stands_out and length > 1 and any(len(line.phrases) > 1 for line in lines[:length]) else 0


def _left(lines: list[Line]) -> float:
    return min(line.phrases[0].left for line in lines)


def _above_figures(lines: list[Line]) -> int:
    figures = [line for line in lines if has_figures(line)]
    first = lines.index(figures[0]) if figures else 0
    if not first or 2 * len(figures) <= sum(len(line.phrases) > 1 for line in lines[first:]):
        return 0
    columns = settled_columns(figures)
    if len(columns) < 2:
        return 0
    length, is_labelled = 0, False
    for at, line in enumerate(lines[:first]):
        last = line.phrases[-1]
        if last.left < columns[0][1] or (len(line.phrases) == 1 and last.right < columns[1][0] - 4 * last.size):
            continue
        if line.phrases[0].left < columns[0][1] and not last.bold and not is_year(last.text[-4:]):
            # Plain words beside a label may be a row, unless they end a header that began above them.
            if is_labelled or not length or lines[length - 1].phrases[-1].bold:
                break
            is_labelled = True
        elif len(columns) == 2 and line.phrases[0].left < columns[0][1] and not last.bold and not length:
            break  # as likely a key and its value
        elif length and lines[length - 1].phrases[-1].bold and not last.bold and line.phrases[0].left < columns[0][1]:
            break
        length = at + 1
    return length


def headings(header: list[Line], columns: list[Span], rules: list[Box]) -> list[str]:
    """Each column's heading, from the widest part down."""
    parts: list[list[str]] = [[] for _ in columns]
    phrases = [phrase for line in header for phrase in line.phrases]
    for line in header:
        for phrase in line.phrases:
            if phrase.text.startswith("(") and len(phrase.text) > _LONG_NOTE and len(line.phrases) == 1:
                covered = [0]  # a note on units is given once in a row
            elif len(line.phrases) >= len(columns) - 1 > 1 and _fills(line, columns):
                covered = [len(columns) - len(line.phrases) + line.phrases.index(phrase)]
            else:
                covered = _ruled_over(phrase, phrases, columns, rules) or _centred_over(phrase, line, header, columns)
            for column in covered:
                parts[column].append(phrase.text)
    return [joined(own) for own in parts]


def _fills(line: Line, columns: list[Span]) -> bool:
    """Whether there is a heading for each column of values, however each is aligned."""
    return len(line.phrases) == len(columns) or (
        len(line.phrases) < len(columns) and line.phrases[0].left > columns[0][1]
    )


def _ruled_over(phrase: Run, phrases: list[Run], columns: list[Span], rules: list[Box]) -> list[int]:
    """The rule below a heading shows how far it reaches."""
    near = [rule for rule in rules if -0.4 * phrase.size < rule.top - phrase.bottom < 2 * phrase.size]
    own = [rule for rule in near if rule.left - 1 <= middle(phrase) <= rule.right + 1]
    if not own:
        return []
    y = min(rule.top for rule in own)
    stretches: list[Span] = []
    for rule in sorted(rule for rule in near if abs(rule.top - y) < 1.5):
        if stretches and rule.left <= stretches[-1][1] + 1:
            stretches[-1] = stretches[-1][0], max(stretches[-1][1], rule.right)
        else:
            stretches.append((rule.left, rule.right))
    left, right = next((span for span in stretches if span[0] - 1 <= middle(phrase) <= span[1] + 1), (0, 0))
    sharing = [other for other in phrases if left < middle(other) < right and phrase.top < other.bottom - 1 < y + 2]
    if any(other.left > phrase.right or other.right < phrase.left for other in sharing):
        return []
    covered = [at for at, (start, end) in enumerate(columns) if left < (start + end) / 2 < right]
    return [] if 0 in covered else covered


def _centred_over(phrase: Run, line: Line, header: list[Line], columns: list[Span]) -> list[int]:
    overlapped = list(under(phrase, columns))
    if overlapped == [0] or phrase.right < columns[0][1]:
        return [0]
    nearest = min(range(1, len(columns)), key=lambda at: abs(sum(columns[at]) / 2 - middle(phrase)))
    overlapped = [at for at in overlapped if at] or [nearest]
    lower = [other for below in header if below.top > line.top for other in below.phrases if other.left > columns[0][1]]
    are_periods = len(lower) > 1 and all(is_year(other.text[-4:]) or is_figure(other.text) for other in lower)
    is_within_one = len(overlapped) == 1 and len(under(phrase, columns)) == 1
    if is_within_one and not are_periods and not phrase.text.startswith("("):
        return overlapped
    others = [other for other in line.phrases if other.left > columns[0][1]] or [phrase]
    own = [
        at
        for at in range(1, len(columns))
        if min(others, key=lambda other: abs(middle(other) - sum(columns[at]) / 2)) is phrase or at in overlapped
    ]
    groups = [(first, last) for first in own for last in own if first <= overlapped[0] and last >= overlapped[-1]]
    for first, last in sorted(groups, key=lambda group: group[0] - group[1]):
        pitch = (columns[last][1] - columns[first][0]) / (last - first + 1)
        if abs((columns[first][0] + columns[last][1]) / 2 - middle(phrase)) < 0.4 * pitch:
            return list(range(first, last + 1))
    return overlapped
