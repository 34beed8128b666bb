"""Loads a stored sample of Redis: one command a line, as JSON, with bytes that are not ASCII in base64."""

import base64
import json


def restore(redis, path):
    for line in path.read_text("utf-8").splitlines():
        parts = json.loads(line)
        redis.execute_command(*(base64.b64decode(part["base64"]) if isinstance(part, dict) else part for part in parts))
