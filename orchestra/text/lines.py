"""Text as one line."""


def one_line(text: str) -> str:
    if "  " not in text and text.isprintable():  # the usual case, and several times quicker
        return text.strip()
    return " ".join(text.split())
