"""Text as one line."""


def one_line(text: str) -> str:
    return " ".join(text.split())
