"""The routes, checks and shapes of OpenAI's files and batches, and of Anthropic's message batches."""

import email
import email.policy
import json
import re
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

DAY_S = 24 * 3600


class Refusal(Exception):
    def __init__(self, status, code, message):
        self.status, self.code, self.message = status, code, message


def _find(stored, request, target=None):
    found = stored.get(target or request.target)
    if not found or found.provider != request.provider or getattr(found, "deleted", False):
        raise Refusal(404, "not_found_error", f"No such object: {target or request.target}")
    return found


def _page(service, request, stored, cursor, shape):
    """One page, newest first, of what follows the id in the query's `cursor`."""
    found = [each for each in reversed(list(stored.values())) if each.provider == request.provider]
    if after := request.query.get(cursor):
        ids = [each.id for each in found]
        if after not in ids:
            raise Refusal(400, "invalid_request_error", f"Invalid {cursor}: {after}")
        found = found[ids.index(after) + 1 :]
    found = [each for each in found if not getattr(each, "deleted", False)]
    data = found[: min(int(request.query.get("limit", 20)), service.behaviours[request.provider].page)]
    first, last = (data[0].id, data[-1].id) if data else (None, None)
    return {"data": list(map(shape, data)), "has_more": len(found) > len(data), "first_id": first, "last_id": last}


def _jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


class OpenAI:
    name = "openai"
    routes = (
        ("POST", "files", "upload"),
        ("GET", "files", "list_files"),
        ("GET", "files/ID", "retrieve_file"),
        ("GET", "files/ID/content", "download"),
        ("DELETE", "files/ID", "delete"),
        ("POST", "batches", "create"),
        ("GET", "batches", "list"),
        ("GET", "batches/ID", "retrieve"),
        ("POST", "batches/ID/cancel", "cancel"),
    )

    def error(self, code, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}

    def upload(self, service, request, payload):
        head = f"content-type: {request.headers.get('content-type')}\r\n\r\n".encode()
        form = email.message_from_bytes(head + payload, policy=email.policy.HTTP)
        parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
        if not {"file", "purpose"} <= parts.keys() or parts["purpose"].get_payload() != "batch":
            raise Refusal(400, None, "A 'file' and the 'purpose' batch are required.")
        filename, content = parts["file"].get_filename() or "", parts["file"].get_payload(decode=True)
        if not filename.endswith(".jsonl"):
            raise Refusal(400, None, "Invalid file format for Batch API. Must be .jsonl")
        if len(content) > (service.behaviours[request.provider].most_bytes or 200_000_000):
            raise Refusal(413, None, "File is too large.")
        return self._file(service.add_file(request.provider, filename, "batch", content))

    def list_files(self, service, request, _):
        purpose = request.query.get("purpose")
        files = {file.id: file for file in list(service.files.values()) if purpose in (None, file.purpose)}
        return {"object": "list"} | _page(service, request, files, "after", self._file)

    def retrieve_file(self, service, request, _):
        return self._file(_find(service.files, request))

    def download(self, service, request, _):
        return _find(service.files, request).content

    def delete(self, service, request, _):
        del service.files[_find(service.files, request).id]
        return {"id": request.target, "object": "file", "deleted": True}

    def create(self, service, request, payload):
        asked = json.loads(payload)
        metadata = asked.get("metadata") or {}
        if (asked.get("endpoint"), asked.get("completion_window")) != ("/v1/chat/completions", "24h"):
            raise Refusal(400, "invalid_value", "Invalid 'endpoint' or 'completion_window'.")
        if len(metadata) > 16 or not all(isinstance(value, str) and len(value) <= 512 for value in metadata.values()):
            raise Refusal(400, "invalid_value", "Invalid 'metadata'.")
        file = _find(service.files, request, asked["input_file_id"])
        lines = [json.loads(line) for line in file.content.splitlines()]
        failure = self._failure(service, request.provider, lines)
        requests = {line.get("custom_id"): line.get("body") for line in lines}
        fields = {"metadata": asked.get("metadata"), "files": {"input": file.id}, "failure": failure}
        batch = service.add_batch(request.provider, self.name, requests, **fields)
        service.start(batch)
        return self._batch(batch) | {"status": "validating"}

    def _failure(self, service, name, lines):
        """OpenAI accepts a bad file, and fails its batch a moment later."""
        limits = service.behaviours[name]
        if not lines:
            return "empty_file", "The input file is empty."
        for line in lines:
            sound = (line.get("method"), line.get("url")) == ("POST", "/v1/chat/completions")
            if not (sound and line.get("custom_id") and line.get("body", {}).get("model")):
                return "invalid_request", "A line needs 'custom_id', 'method', 'url' and a 'body' with a 'model'."
        if len({line["custom_id"] for line in lines}) < len(lines):
            return "duplicate_custom_id", "The custom_id for this request is a duplicate of another request."
        if len({line["body"]["model"] for line in lines}) > 1:
            return "mismatched_model", "Each batch must contain requests for a single model."
        if len(lines) > (limits.most_requests or 50_000):
            return "too_many_tasks", "The input file has too many requests."
        if limits.queue_tokens:
            queued = [body for batch in service.open(name) if not batch.failure for body in batch.requests.values()]
            if sum(map(service.count_tokens, queued + [line["body"] for line in lines])) > limits.queue_tokens:
                return "token_limit_exceeded", (
                    f"Enqueued token limit reached for {lines[0]['body']['model']} in organization org-sim. Limit: "
                    f"{limits.queue_tokens:,} enqueued tokens. Please try again once some in_progress batches have "
                    "been completed."
                )
        return None

    def list(self, service, request, _):
        return {"object": "list"} | _page(service, request, service.batches, "after", self._batch)

    def retrieve(self, service, request, _):
        return self._batch(_find(service.batches, request))

    def cancel(self, service, request, _):
        batch = _find(service.batches, request)
        if batch.state == "running":
            service.cancel(batch)
        elif batch.state not in ("cancelling", "cancelled"):
            raise Refusal(409, None, f"Cannot cancel a batch with status '{batch.state}'.")
        return self._batch(batch)

    def store_results(self, service, batch):
        files = {"output": [], "error": []}
        for number, (custom_id, result) in enumerate(batch.results.items()):
            line = {"id": f"batch_req_{number}", "custom_id": custom_id, "response": None, "error": None}
            if result:
                line["response"] = {"status_code": result[0], "request_id": f"req_{number}", "body": result[1]}
            else:
                line["error"] = {"code": f"batch_{batch.state}", "message": "This request was not executed."}
            files["output" if result and result[0] == 200 else "error"].append(line)
        for kind, lines in files.items():
            if lines:
                name = f"{batch.id}_{kind}.jsonl"
                batch.files[kind] = service.add_file(batch.provider, name, "batch_output", _jsonl(lines)).id

    def _file(self, file):
        shape = {"id": file.id, "object": "file", "bytes": len(file.content), "created_at": int(file.created)}
        return shape | {"filename": file.name, "purpose": file.purpose, "status": "processed"}

    def _batch(self, batch):
        completed = sum(1 for result in batch.results.values() if result and result[0] == 200)
        total = 0 if batch.failure else len(batch.requests)
        shape = {
            "id": batch.id,
            "object": "batch",
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "status": "in_progress" if batch.state == "running" else batch.state,
            "created_at": int(batch.created),
            "expires_at": int(batch.created) + DAY_S,
            "request_counts": {"total": total, "completed": completed, "failed": len(batch.results) - completed},
            "metadata": batch.metadata,
            "errors": None,
        } | {f"{kind}_file_id": batch.files.get(kind) for kind in ("input", "output", "error")}
        if batch.ended:
            shape[f"{batch.state}_at"] = int(batch.ended)
        if batch.state == "failed":
            error = {"code": batch.failure[0], "message": batch.failure[1], "line": None, "param": None}
            shape["errors"] = {"object": "list", "data": [error]}
        return shape


class Anthropic:
    name = "anthropic"
    routes = (
        ("POST", "messages/batches", "create"),
        ("GET", "messages/batches", "list"),
        ("GET", "messages/batches/ID", "retrieve"),
        ("GET", "messages/batches/ID/results", "download"),
        ("POST", "messages/batches/ID/cancel", "cancel"),
        ("DELETE", "messages/batches/ID", "delete"),
    )

    def error(self, code, message):
        return {"type": "error", "error": {"type": code, "message": message}}

    def create(self, service, request, payload):
        limits = service.behaviours[request.provider]
        if "anthropic-version" not in request.headers:
            raise Refusal(400, "invalid_request_error", "anthropic-version: header is required")
        if len(payload) > (limits.most_bytes or 256_000_000):
            raise Refusal(413, "request_too_large", "Request exceeds the maximum allowed number of bytes.")
        lines = json.loads(payload)["requests"]
        requests = {line["custom_id"]: line["params"] for line in lines}
        most = limits.most_requests or 100_000
        if not 0 < len(lines) <= most:
            raise Refusal(400, "invalid_request_error", f"requests: List should have at most {most} items, at least 1")
        if len(requests) < len(lines) or not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", key) for key in requests):
            raise Refusal(400, "invalid_request_error", "custom_id: should be unique and match ^[a-zA-Z0-9_-]{1,64}$")
        if 0 < limits.queue_requests < len(lines) + sum(len(each.requests) for each in service.open(request.provider)):
            message = "This request would exceed your organization's limit of batch requests in the processing queue."
            raise Refusal(429, "rate_limit_error", message)
        batch = service.add_batch(request.provider, self.name, requests)
        service.start(batch)
        return self._batch(service, batch)

    def list(self, service, request, _):
        return _page(service, request, service.batches, "after_id", lambda batch: self._batch(service, batch))

    def retrieve(self, service, request, _):
        return self._batch(service, _find(service.batches, request))

    def cancel(self, service, request, _):
        batch = _find(service.batches, request)
        if batch.ended:
            raise Refusal(400, "invalid_request_error", "The batch has already finished processing.")
        if batch.state == "running":
            service.cancel(batch)
        return self._batch(service, batch)

    def download(self, service, request, _):
        batch = self._ended(service, request)
        return _jsonl({"custom_id": key, "result": self._result(batch, key)} for key in batch.results)

    def delete(self, service, request, _):
        self._ended(service, request).deleted = True
        return {"id": request.target, "message_batch_id": request.target, "type": "message_batch_deleted"}

    def store_results(self, service, batch):
        """They are read from the batch itself."""

    def _ended(self, service, request):
        batch = _find(service.batches, request)
        if not batch.ended:
            raise Refusal(400, "invalid_request_error", "The batch is still processing.")
        return batch

    def _result(self, batch, custom_id):
        if not batch.results[custom_id]:
            return {"type": "expired" if batch.state == "expired" else "canceled"}
        status, body = batch.results[custom_id]
        return {"type": "succeeded", "message": body} if status == 200 else {"type": "errored", "error": body}

    def _batch(self, service, batch):
        def moment(seconds):
            return seconds and datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")

        counts = Counter(self._result(batch, key)["type"] for key in batch.results)
        counts["errored" if batch.ended else "processing"] += len(batch.requests) - len(batch.results)
        results_url = f"{service.url}/{batch.provider}/v1/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": {"running": "in_progress", "cancelling": "canceling"}.get(batch.state, "ended"),
            "request_counts": {
                kind: counts[kind] for kind in ("processing", "succeeded", "errored", "canceled", "expired")
            },
            "created_at": moment(batch.created),
            "expires_at": moment(batch.created + DAY_S),
            "ended_at": moment(batch.ended),
            "results_url": results_url if batch.ended else None,
        }


VENDORS = {vendor.name: vendor for vendor in (OpenAI(), Anthropic())}


def batch_route(method, address):
    """(provider, vendor, operation, the id in the path, query) of a request to a batch service, or None."""
    url = urlsplit(address)
    name, _, path = url.path[1:].partition("/v1/")
    for vendor in VENDORS.values():
        for verb, pattern, operation in vendor.routes:
            if verb == method and (match := re.fullmatch(pattern.replace("ID", "([^/]+)"), path)):
                return name, vendor, operation, next(iter(match.groups()), None), dict(parse_qsl(url.query))
    return None
