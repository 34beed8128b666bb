"""What a simulated provider saw, as its bill would show it."""


def billed_usd(calls):
    """At the prices of `ProviderSim.config`."""
    return sum(call.input_tokens + 4 * call.output_tokens for call in calls) / 1e6


def repeats(calls):
    return len(calls) - len({call.prompt for call in calls})
