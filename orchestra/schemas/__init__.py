"""The values that every part shares, the scenario, and the reading of YAML and JSON files into them.

Most are stored in Redis or in users' files, so a field may be added, and none removed.
"""
