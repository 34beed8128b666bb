"""Options that several commands share."""

from __future__ import annotations

import argparse
import math
import os
from typing import TYPE_CHECKING

from orchestra.text.durations import read_duration

if TYPE_CHECKING:
    from orchestra.providers.config import ProviderConfig
    from orchestra.sheets.formats import Choices

MOCK_NOTICE = "No providers are configured, so offline mocks answer by quoting the records (see --providers, --model)."


def add_provider_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--providers", metavar="FILE", help="the providers file (default: $ORCHESTRA_PROVIDERS)")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME=MODEL",
        help="a provider's model, such as provider-a=openai/gpt-6-luna (repeatable)",
    )
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help="the time limit of one model call")
    add_plugin_option(parser)


def add_plugin_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="MODULE",
        help="load the tools, hooks and scaffolds of a module or a .py file (repeatable)",
    )


def providers_from(args: argparse.Namespace) -> list[ProviderConfig]:
    """The providers that the options or the environment name; none if they name none."""
    from orchestra.providers.config import load_providers

    return load_providers(args.providers or os.environ.get("ORCHESTRA_PROVIDERS") or None, args.model, args.timeout)


def add_question_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column", metavar="HEADING", help="the heading or letter of the questions' column (default: question)"
    )
    parser.add_argument(
        "--sheet",
        action="append",
        metavar="NAME",
        help="a sheet of the workbook (repeatable; default: the one with that column)",
    )
    parser.add_argument("--encoding", metavar="NAME", help="the question file's encoding (default: UTF-8)")


def add_max_age_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-age", type=count, metavar="DAYS", help="how long a library's entry with no quotes holds (default: 540)"
    )


def choices_from(args: argparse.Namespace) -> Choices:
    from orchestra.sheets.formats import Choices

    return Choices(args.column, args.sheet, args.encoding)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")
    return float(text)


def duration(text: str) -> float:
    try:
        return read_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"expected 0 or more, not {text!r}")
    return int(text)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, not {text!r}")
    return int(text)


def dollars(text: str) -> float:
    amount = float(text.strip().removeprefix("$"))
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError(f"expected an amount in dollars, such as 20 or 0.50, not {text!r}")
    return amount


def port(text: str) -> int:
    if not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"expected a port from 1 to 65535, not {text!r}")
    return int(text)
