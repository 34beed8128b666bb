"""A use case as data: knowledge, roles, capability profiles, tasks and policy."""
