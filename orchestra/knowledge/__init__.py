"""The records of a scenario, and the search over them."""
