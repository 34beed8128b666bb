"""How good answers are: grading, the figures of `eval` and of a batch, and the types of an episode."""
