"""The states of shared scaffolds in Redis: for a step to read and change, and for a user to show and reset."""
