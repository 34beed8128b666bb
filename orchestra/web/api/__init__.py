"""The HTTP API. `routes.py` lists its routes; the handler and the OpenAPI document both come from that list."""
