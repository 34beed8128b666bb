"""How much text a spreadsheet's cell holds."""

MAX_CELL = 32_767  # Excel's limit, in UTF-16 units; it calls a file with a longer cell damaged
CUT = " … [cut]"


def fitted(text: str, limit: int = MAX_CELL) -> str:
    """As much of `text` as `limit` UTF-16 units hold. It says that it was cut, unless that would leave little else."""
    if 2 * len(text) <= limit or len(units := text.encode("utf-16-le", "surrogatepass")) <= 2 * limit:
        return text
    ending = CUT if limit > 4 * len(CUT) else ""
    return units[: 2 * (limit - len(ending))].decode("utf-16-le", "ignore") + ending
