"""Gives each question an id that no other has, which can be settled only once all rows are read."""

from __future__ import annotations

from itertools import count

from orchestra.errors import InputError


class Ids:
    """An id under the heading `id` must be unique. A label, as under `Question ID`, is an id only if all labels are."""

    def __init__(self) -> None:
        self.repeated_label = ""
        self._given: dict[tuple[str, str], str] = {}  # the place of each, by its sheet and text
        self._labels: set[tuple[str, str]] = set()
        self._rows: list[tuple[str, str] | None] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, place: str, sheet: str, id: str | None, label: str | None) -> None:
        key = sheet, id or label or ""
        if id:
            if key in self._given:
                raise InputError(f"the id {id!r} is also that of {self._given[key]}")
            self._given[key] = place
        elif label:
            if key in self._labels:
                self.repeated_label = self.repeated_label or label
            self._labels.add(key)
        self._rows.append(key if id or label else None)

    def settled(self) -> list[str]:
        """A row without an id takes its number. If sheets share an id, each id starts with its sheet: `Legal!7`."""
        keys = [key if key in self._given or not self.repeated_label else None for key in self._rows]
        texts = [key[1] for key in keys if key]
        is_shared = len(set(texts)) < len(texts)
        wanted = [key and (f"{key[0]}!{key[1]}" if is_shared and key[0] else key[1]) for key in keys]
        reserved = set(wanted)
        ids: dict[str, None] = {}
        for number, own in enumerate(wanted, start=1):
            id = base = own or str(number)
            if id in ids or (not own and id in reserved):
                id = next(new for n in count(2) if (new := f"{base} ({n})") not in reserved and new not in ids)
            ids[id] = None
        return list(ids)
