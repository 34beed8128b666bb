"""Prose taken apart: its sentences, its search terms, its tokens, and the numbers and dates that it states."""
