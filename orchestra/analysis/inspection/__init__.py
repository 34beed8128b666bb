"""The page that `orchestra inspect` writes."""
