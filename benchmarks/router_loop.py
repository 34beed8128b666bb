"""Calls and nothing else, through LiteLLM's Router: python -m benchmarks.router_loop URL CALLS SLOTS."""

import asyncio
import os
import sys


async def main(url, calls, slots):
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from litellm import Router

    endpoints = [{"model": f"openai/sim-{name}", "api_base": f"{url}/{name}/v1", "api_key": "none"} for name in "ab"]
    router = Router([{"model_name": "any", "litellm_params": endpoint} for endpoint in endpoints])
    numbers = iter(range(calls))

    async def slot():
        for number in numbers:
            await router.acompletion("any", [{"role": "user", "content": f"Question {number}?"}], max_tokens=200)

    await asyncio.gather(*(slot() for _ in range(slots)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
