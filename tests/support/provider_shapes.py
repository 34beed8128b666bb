"""Replies and errors in the shapes that OpenAI, Anthropic and Gemini give them."""

import json

_QUOTA = "You exceeded your current quota, please check your plan and billing details."

# For each error and vendor: the status, the vendor's code for it, and a message.
ERRORS = {
    "rate_limited": {
        "openai": (429, "rate_limit_exceeded", "Rate limit reached for requests per min (RPM)."),
        "anthropic": (429, "rate_limit_error", "This request would exceed your organization's rate limit."),
        "gemini": (429, "RESOURCE_EXHAUSTED", _QUOTA),
    },
    "unavailable": {
        "openai": (503, "server_error", "The engine is currently overloaded."),
        "anthropic": (529, "overloaded_error", "Overloaded"),
        "gemini": (503, "UNAVAILABLE", "The model is overloaded."),
    },
    "timeout": {
        "openai": (504, "timeout", "The upstream server timed out."),
        "anthropic": (504, "timeout_error", "Request timed out."),
        "gemini": (504, "DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
    },
    "bad_key": {
        "openai": (401, "invalid_api_key", "Incorrect API key provided."),
        "anthropic": (401, "authentication_error", "invalid x-api-key"),
        "gemini": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    },
    "no_credit": {
        "openai": (429, "insufficient_quota", _QUOTA),
        "anthropic": (400, "invalid_request_error", "You have reached your specified API usage limits."),
        "gemini": (429, "RESOURCE_EXHAUSTED", _QUOTA),
    },
    "unknown_model": {
        "openai": (404, "model_not_found", "The model does not exist or you do not have access to it."),
        "anthropic": (404, "not_found_error", "model: sim"),
        "gemini": (404, "NOT_FOUND", "models/sim is not found for API version v1beta."),
    },
    "too_long": {
        "openai": (400, "context_length_exceeded", "This model's maximum context length is 4096 tokens."),
        "anthropic": (400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
        "gemini": (400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed."),
    },
    "filtered": {
        "openai": (400, "content_filter", "The prompt triggered the content management policy."),
        "anthropic": (400, "invalid_request_error", "Output blocked by content filtering policy"),
        "gemini": (400, "INVALID_ARGUMENT", "The prompt was blocked by the content filter."),
    },
    "bad_request": {
        "openai": (400, "invalid_request_error", "Unsupported parameter."),
        "anthropic": (400, "invalid_request_error", "Extra inputs are not permitted"),
        "gemini": (400, "INVALID_ARGUMENT", "Invalid JSON payload received."),
    },
}
ERRORS["down"] = ERRORS["unavailable"]
ERRORS["internal"] = {
    "openai": (500, "server_error", "The server had an error while processing your request."),
    "anthropic": (500, "api_error", "Internal server error"),
    "gemini": (500, "INTERNAL", "An internal error has occurred."),
}


def error_reply(vendor, error, retry_after_s):
    """(status, headers, body) of an error."""
    status, code, message = ERRORS[error][vendor]
    headers = {} if retry_after_s is None else {"retry-after": f"{retry_after_s:g}"}
    if vendor == "openai":
        return status, headers, {"error": {"message": message, "type": code, "param": None, "code": code}}
    if vendor == "anthropic":
        return status, headers, {"type": "error", "error": {"type": code, "message": message}}
    details = []
    if status == 429:
        quota = f"GenerateRequestsPer{'Day' if error == 'no_credit' else 'Minute'}PerProjectPerModel"
        details.append({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]})
    if retry_after_s is not None:
        details.append({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{retry_after_s:g}s"})
    return status, {}, {"error": {"code": status, "message": message, "status": code, "details": details}}


SIGNATURE = "c2lnbmVk"  # what Gemini signs its first tool call with


def completion_body(vendor, content, finish_reason, usage, calls=()):
    """The body of a success. `usage` is (input tokens, output tokens) or None; `calls` are (id, name, arguments)."""
    read, written = usage or (0, 0)
    if vendor == "anthropic":
        uses = [{"type": "tool_use", "id": id_, "name": name, "input": arguments} for id_, name, arguments in calls]
        reasons = {"stop": "tool_use" if calls else "end_turn", "length": "max_tokens", "content_filter": "refusal"}
        return {
            "id": "msg_sim",
            "type": "message",
            "role": "assistant",
            "model": "sim",
            "content": ([{"type": "text", "text": content}] if content else []) + uses,
            "stop_reason": reasons[finish_reason],
            "usage": {"input_tokens": read, "output_tokens": written},
        }
    if vendor == "gemini":
        uses = [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in calls]
        for first in uses[:1]:
            first["thoughtSignature"] = SIGNATURE
        candidate = {
            "content": {"role": "model", "parts": ([{"text": content}] if content else []) + uses},
            "finishReason": {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[finish_reason],
        }
        counts = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
        return {"candidates": [candidate], "usageMetadata": counts}
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    if calls:
        choice["finish_reason"] = "tool_calls" if finish_reason == "stop" else finish_reason
        choice["message"]["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for id_, name, arguments in calls
        ]
    body = {"id": "chatcmpl-sim", "object": "chat.completion", "created": 0, "model": "sim", "choices": [choice]}
    counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return body | ({"usage": counts} if usage else {})


def add_thoughts(vendor, body, tokens, style):
    """Show in a success that `tokens` of its output went on thinking. Anthropic's usage does not set them apart."""
    if vendor == "gemini":
        body["usageMetadata"]["thoughtsTokenCount"] = tokens
        body["usageMetadata"]["candidatesTokenCount"] -= tokens
    elif vendor == "openai":
        message = body["choices"][0]["message"]
        if style == "tags":
            message["content"] = "<think>Let me see." + (f"</think>{message['content']}" if message["content"] else "")
        elif style == "field":
            message["reasoning_content"] = "Let me see."
        elif style == "counted" and "usage" in body:
            body["usage"]["completion_tokens_details"] = {"reasoning_tokens": tokens}


def add_cache_use(vendor, body, read, written):
    """Show in a success that part of its prompt was read from the cache, or written to it."""
    if vendor == "anthropic":
        body["usage"]["input_tokens"] -= read + written
        body["usage"] |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    elif vendor == "gemini":
        body["usageMetadata"]["cachedContentTokenCount"] = read
    else:
        body["usage"]["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": written}


def tool_results(body):
    """The text of each tool result in a request, in any of the three protocols."""
    found = []
    for message in body.get("messages") or body.get("contents"):
        parts = message.get("parts") or message.get("content")
        if message.get("role") == "tool":
            found.append(parts)
        for part in parts if isinstance(parts, list) else ():
            if part.get("type") == "tool_result":
                found.append(part["content"])
            elif result := part.get("function_response") or part.get("functionResponse"):
                found.append(result["response"]["content"])
    return found
