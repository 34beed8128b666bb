"""From a question to a funded plan of sub-tasks."""
