"""One sub-task: its evidence, its request and the check of its reply."""
