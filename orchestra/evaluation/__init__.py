"""How good answers are: grading and facet recall."""
