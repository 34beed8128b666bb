"""Calls and nothing else, through Bespoke Curator: PYTHON curator_loop.py URL CALLS WORDS.

PYTHON is an interpreter that has bespokelabs-curator. Each prompt has WORDS words.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

UNLIMITED = {"max_requests_per_minute": 10**6, "max_tokens_per_minute": 10**10}


def stay_offline():
    """Curator otherwise reports its use, and fetches prices and a tokenizer. LiteLLM ships the last two."""
    litellm = Path(find_spec("litellm").origin).parent
    os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm / "litellm_core_utils" / "tokenizers")
    os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}
    os.environ |= {"TELEMETRY_ENABLED": "false", "CURATOR_VIEWER": "0"}


def main(url, calls, words):
    stay_offline()
    os.environ |= {"OPENAI_API_KEY": "none", "CURATOR_CACHE_DIR": str(Path("curator").resolve())}
    from bespokelabs.curator import LLM

    ask = LLM(model_name="gpt-4o-mini", backend="openai", backend_params={"base_url": f"{url}/a/v1"} | UNLIMITED)
    ask([f"Question {number}?" + " records" * words for number in range(calls)])


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
