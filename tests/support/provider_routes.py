"""A simulator whose replies a test writes whole, for the protocols and shapes that ProviderSim does not speak."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.provider_shapes import completion_body, tool_results
from tests.support.provider_streams import stream_events


class Seen(NamedTuple):
    path: str
    body: dict
    headers: dict


class Endpoint:
    """`answer(path, body)` gives a status and a body: an object, or a list or generator of a stream's events."""

    def __init__(self, answer=None):
        self.answer, self.seen = answer, []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint, path = self.server.endpoint, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        endpoint.seen.append(Seen(self.path, body, {name.lower(): value for name, value in self.headers.items()}))
        status, reply = endpoint.answer(path, body)
        self.send_response(status)
        self.send_header("content-type", "application/json" if isinstance(reply, dict) else "text/event-stream")
        self.send_header("x-ratelimit-limit-requests", "500")
        self.end_headers()
        try:
            for event in [reply] if isinstance(reply, dict) else reply:
                text = event if isinstance(event, str) else json.dumps(event)
                is_bare = event is reply or path.startswith("/api/")  # Ollama streams lines of JSON
                self.wfile.write((f"{text}\n" if is_bare else f"data: {text}\n\n").encode())
        except ConnectionError:
            pass  # the client gave up

    def log_message(self, *_):
        pass


ANSWER = json.dumps({"answer": "700 crates.", "claims": [{"text": "700 crates.", "sources": ["arden"]}]})
CALL = ("call_1", "calculator", {"expression": "300 + 400"})
THINKING = [
    {"type": "thinking", "thinking": "I should add the two numbers.", "signature": "Zmlyc3Q="},
    {"type": "redacted_thinking", "data": "aGlkZGVu"},
    {"type": "thinking", "thinking": "Use the tool.", "signature": "c2Vjb25k"},
]
DETAILS = [
    {"type": "reasoning.text", "text": "I should add the two numbers.", "signature": "Zmlyc3Q=", "index": 0},
    {"type": "reasoning.encrypted", "data": "aGlkZGVu", "index": 1},
]


def chat_turn(vendor, body):
    """A call of the calculator where tools are offered and none has run, and else the answer."""
    asks = body.get("tools") and not tool_results(body)
    return completion_body(vendor, None if asks else ANSWER, "stop", (90, 40), [CALL] if asks else [])


def as_asked(vendor, whole, body):
    return 200, [data for _, data in stream_events(vendor, whole, body)] if body.get("stream") else whole


def claude(path, body):
    """Thinks before it calls a tool, and refuses a turn that thinks on without its earlier thinking."""
    whole = chat_turn("anthropic", body)
    if tool_results(body):
        if body.get("thinking", {}).get("type") == "enabled" and body["messages"][1]["content"][:3] != THINKING:
            said = "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`."
            return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": said}}
        return as_asked("anthropic", whole, body)
    if not body.get("stream"):
        return 200, whole | {"content": THINKING + whole["content"]}
    opening, *rest = as_asked("anthropic", whole, body)[1]
    later = [event | {"index": event["index"] + len(THINKING)} if "index" in event else event for event in rest]
    return 200, [opening, *_thinking_events(), *later]


def _thinking_events():
    for index, block in enumerate(THINKING):
        start, deltas = block, []
        if text := block.get("thinking"):
            start = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in (text[:5], text[5:])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}


def openrouter(path, body):
    """Claude behind OpenAI's protocol."""
    whole = chat_turn("openai", body)
    whole["choices"][0]["message"]["reasoning_details"] = DETAILS
    status, reply = as_asked("openai", whole, body)
    if body.get("stream"):
        (signed, hidden), opening = DETAILS, reply[0]
        texts = [signed | {"text": text, "signature": None} for text in (signed["text"][:5], signed["text"][5:])]
        pieces = [*texts, signed | {"text": ""}, hidden]
        reply[1:1] = [opening | {"choices": [{"index": 0, "delta": {"reasoning_details": [each]}}]} for each in pieces]
    return status, reply


def gemini(path, body):
    return as_asked("gemini", chat_turn("gemini", body), {"stream": ":stream" in path})


def _refusal(status, message):
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}


def gpt(*, chat=True, thinking_off=True, responses=True, status="completed"):
    """On chat, if it is there at all, it takes tools only with its thinking off."""

    def answer(path, body):
        if path.endswith("/responses"):
            return _response(body, status) if responses else _refusal(404, "Not Found")
        is_off = body.get("reasoning_effort") == "none"
        if not chat and "/deployments/" in path:
            return _refusal(400, "The chatCompletion operation does not work with the specified model, sim.")
        if not chat:
            return _refusal(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
        if is_off and not thinking_off:
            return _refusal(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
        if body.get("tools") and not is_off:
            said = (
                f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions."
            )
            return _refusal(400, f"{said} To use function tools, use /v1/responses or set reasoning_effort to 'none'.")
        return as_asked("openai", chat_turn("openai", body), body)

    return answer


def _response(body, status):
    text = ANSWER if status == "completed" else "The depot stores 7"
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": status}
    item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    delta = {"type": "response.output_text.delta", "delta": text, "content_index": 0}
    empty = item | {"content": []}
    if body.get("tools") and not any(each.get("type") == "function_call_output" for each in body["input"]):
        item = {"type": "function_call", "id": "fc_1", "call_id": CALL[0], "name": CALL[1], "status": status}
        empty, item = item | {"arguments": ""}, item | {"arguments": json.dumps(CALL[2])}
        delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
    usage = {"input_tokens": 90, "output_tokens": 40, "total_tokens": 130}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 3}}
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "aGlkZGVu"}
    whole = {"id": "resp_1", "object": "response", "created_at": 0, "model": body["model"], "status": status}
    whole |= {"output": [thought, item], "usage": usage}
    if status == "incomplete":
        whole["incomplete_details"] = {"reason": "max_output_tokens"}
    if not body.get("stream"):
        return 200, whole
    return 200, [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 1, "item": empty},
        delta | {"output_index": 1, "item_id": item["id"]},
        {"type": "response.output_item.done", "output_index": 1, "item": item},
        {"type": f"response.{status}", "response": whole},
    ]


def ollama(*, window=4096, text=ANSWER, fills_room=False):
    """Keeps a window of a longer prompt, without a word. Only its own protocol can widen the window."""

    def answer(path, body):
        if path == "/api/show":
            return 200, {}
        options = body.get("options", {})
        prompt = body.get("prompt") or " ".join(message["content"] for message in body["messages"])
        read = min(len(prompt) // 4, options.get("num_ctx", window))
        written = (options.get("num_predict") or body["max_tokens"]) if fills_room else 20
        reason = "length" if fills_room else "stop"
        if path.endswith("/chat/completions"):
            return as_asked("openai", completion_body("openai", text, reason, (read, written)), body)

        def line(piece):
            said = {"response": piece} if "prompt" in body else {"message": {"role": "assistant", "content": piece}}
            return {"model": "smol", "created_at": "2026-01-01T00:00:00Z", "done": False} | said

        end = {"done": True, "done_reason": reason, "prompt_eval_count": read, "eval_count": written}
        return 200, [line(text), line("") | end] if body.get("stream") else line(text) | end

    return answer
