"""The bundled scenarios and their sample questions. The link orchestra/scenarios makes this folder a subpackage."""
