"""Approved answers, kept in one file for the next questionnaire.

lookup.Library.load(path)                  .same(question) -> Entry | None; .similar(question) -> list[Entry]
staleness.Standing(scenario, max_age_days) .check(entry) -> Stale | None
file.editing(path)                         adds and removes entries, under a lock
"""
