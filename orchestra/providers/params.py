"""A provider's `params`: which it may hold, and how each reaches the vendor through LiteLLM."""

from __future__ import annotations

import hashlib
import json
from typing import Any

MOST_BYTES = 64 * 1024

_REFUSALS = {
    "set the provider's max_tokens": "max_tokens max_completion_tokens max_output_tokens maxOutputTokens num_predict",
    "set the provider's model": "model custom_llm_provider deployment_id",
    "set the provider's base_model": "base_model",
    "set the provider's api_base": "api_base base_url",
    "set the provider's timeout_s": "timeout request_timeout stream_timeout",
    "set the provider's headers": "headers extra_headers",
    "write its keys in params itself": "extra_body",
    "secrets come from the environment: set the provider's api_key_env, oauth or token_command": (
        "api_key azure_ad_token client_secret azure_password aws_secret_access_key aws_session_token vertex_credentials"
    ),
    "name the certificates in SSL_CERT_FILE": "ssl_verify",
    "each call is booked as one reply from one model": (
        "n best_of candidate_count candidateCount max_retries num_retries fallbacks models"
    ),
    "Orchestra sets it for each call": (
        "messages input system contents stream stream_options response_format tools tool_choice functions "
        "function_call generationConfig options client drop_params additional_drop_params allowed_openai_params"
    ),
}
_WHY_REFUSED = {name: why for why, names in _REFUSALS.items() for name in names.split()}
# LiteLLM's own arguments that say where a call goes. Its others would never leave the process.
_ADDRESSING = ("api_version", "aws_", "vertex_", "region_name", "organization")


def check_params(params: dict[str, Any]) -> None:
    for name in params:
        if why := _WHY_REFUSED.get(name):
            raise ValueError(f"must not hold {name}: {why}")
    if len(json.dumps(params, allow_nan=False)) > MOST_BYTES:
        raise ValueError(f"must not pass {MOST_BYTES // 1024} KiB")


def digest_of(params: dict[str, Any]) -> str:
    """Stands for the params in Redis. Empty if there are none."""
    return hashlib.sha256(json.dumps(params, sort_keys=True).encode()).hexdigest()[:16] if params else ""


def litellm_arguments(litellm: Any, model: str, base_model: str | None, params: dict[str, Any]) -> dict[str, Any]:
    """The arguments that make LiteLLM send every one of `params`. Raises ValueError for one that it would drop."""
    sent = {name: value for name, value in params.items() if not name.startswith(_ADDRESSING)}
    if not sent:
        return dict(params)
    if own := [name for name in sent if name in litellm.types.utils.all_litellm_params]:
        raise ValueError(f"LiteLLM takes {own[0]} as a setting of its own, and would not send it")
    name, vendor, *_ = litellm.get_llm_provider(model)
    translated = litellm.get_supported_openai_params(name, vendor, base_model=base_model) or ()
    as_written = {key: value for key, value in sent.items() if key not in translated}
    arguments = dict(params)
    if vendor == "gemini" or (vendor.startswith("vertex_ai") and "gemini" in name):
        # Here LiteLLM leaves out each key that it does not know.
        extra = {key: arguments.pop(key) for key in as_written if key != "safety_settings"}
        arguments |= {"extra_body": {"generationConfig": extra}} if extra else {}
    elif as_written:
        arguments["allowed_openai_params"] = list(as_written)  # its list may be behind: the vendor decides
    try:
        known = {key: value for key, value in sent.items() if key in translated}
        litellm.get_optional_params(name, custom_llm_provider=vendor, base_model=base_model, drop_params=False, **known)
    except Exception as error:  # its exceptions share no base
        raise ValueError(str(error).removeprefix("litellm.").partition(" To drop")[0].strip()[:300]) from None
    return arguments
