"""Prints replies as they arrive."""

from __future__ import annotations

from typing import TextIO

from orchestra.cli.access import printable
from orchestra.plugins.hooks import Chunk, Hook, ModelCall


class ReplyPrinter:
    def __init__(self, out: TextIO) -> None:
        self.hooks = [Hook("chunk", self._print_chunk), Hook("after_model_call", self._print_tool_calls)]
        self._out = out
        self._speaker: str | None = None

    def end_reply(self) -> None:
        if self._speaker is not None:
            print(file=self._out, flush=True)
        self._speaker = None

    def _print_chunk(self, chunk: Chunk) -> None:
        if (speaker := f"{chunk.step} via {chunk.provider}") != self._speaker:
            self.end_reply()
            self._speaker = speaker
            print(f"{speaker}: ", end="", file=self._out)
        print(printable(chunk.text), end="", file=self._out, flush=True)

    def _print_tool_calls(self, call: ModelCall) -> None:
        self.end_reply()
        for asked in call.reply.tool_calls if call.reply else ():
            print(printable(f"{call.step} calls {asked.name}({asked.arguments})"), file=self._out, flush=True)
