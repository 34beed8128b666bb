"""The options that say what each question is given beside its text."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.schemas.questions import Question
    from orchestra.sheets.brief import Brief
    from orchestra.sheets.scoping import Scoping


def add_checker_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checker", choices=("model", "none"), help="with model, a second call checks each answer against its quotes"
    )


def add_scaffold_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scaffold",
        action="append",
        type=_scaffold_entry,
        metavar="SCAFFOLD[:NAME]",
        help="give every role a scaffold, such as glossary; a shared one's state outlives the batch under NAME",
    )


def _scaffold_entry(text: str) -> str:
    from orchestra.schemas.scenario import scaffold_and_owner

    try:
        if not scaffold_and_owner(text)[0].isidentifier():
            raise ValueError(f"expected a scaffold's name, such as glossary or glossary:legal, not {text!r}")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def add_instruction_option(parser: argparse.ArgumentParser) -> None:
    add_checker_option(parser)
    add_scaffold_option(parser)
    parser.add_argument("--instruction", default="", metavar="TEXT", help="goes into every prompt")
    parser.set_defaults(field=[], fields=None, context_column=[], scope_column=None, each_document=False)


def add_field_options(parser: argparse.ArgumentParser) -> None:
    add_instruction_option(parser)
    parser.add_argument(
        "--field",
        action="append",
        metavar='"NAME: TYPE"',
        help="a value to give with each answer: text, boolean, number, integer, date, or low|high (repeatable)",
    )
    parser.add_argument("--fields", type=Path, metavar="FILE", help="fields with descriptions, as YAML or JSON")


def add_context_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--context-column", action="append", metavar="HEADING", help="a column that the model sees too (repeatable)"
    )


def add_scope_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scope-column", metavar="HEADING", help="a row sees only the files or folders that this column names"
    )
    parser.add_argument("--each-document", action="store_true", help="ask each question of each document")


def scoping_from(args: argparse.Namespace) -> Scoping:
    from orchestra.sheets.scoping import Scoping

    return Scoping(args.scope_column, args.each_document)


def brief_from(args: argparse.Namespace) -> Brief:
    from orchestra.schemas.declarations import declared_fields
    from orchestra.sheets.brief import Brief

    from_file = declared_fields(args.fields) if args.fields else []
    return Brief(declared_fields([*from_file, *args.field]), args.instruction, args.context_column)


def question_from(args: argparse.Namespace) -> Question:
    """The one question on the command line."""
    from orchestra.schemas.questions import lone_question
    from orchestra.sheets.questions import question_problem

    if problem := question_problem(args.question):
        raise InputError(problem)
    return brief_from(args).give(lone_question(args.question))
