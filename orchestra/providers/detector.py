"""Tell a provider that has degraded from one that is merely noisy."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import accumulate, filterfalse
from operator import itemgetter, neg
from typing import NamedTuple

from orchestra.errors import InputError
from orchestra.providers.parsing import information_density
from orchestra.schemas.calls import AgentResponse, ThrottleEvent, marks

# A shorter delay is as likely to be a busy worker as a slow provider.
_NOTICEABLE_DELAY_S = 0.25
_REFUSALS, _REFUSAL_SPAN = 5, 10  # more than the sub-tasks of one awkward question


class Sample(NamedTuple):
    """What the detector keeps of a reply. Zero tokens or density means that there was nothing to measure."""

    latency_s: float
    tokens: int
    density: float
    refused: bool


SampleValues = tuple[float, int, float, bool]  # a Sample, or its fields as they are unpacked from storage
_is_refused = itemgetter(Sample._fields.index("refused"))


def sample_of(response: AgentResponse) -> Sample:
    latency_s = response.latency_s
    if response.reasoning_tokens:  # a long think speaks of the question, not of the provider
        latency_s *= response.tokens / (response.tokens + response.reasoning_tokens)
    if marks(response).no_evidence:  # "the records do not say" is short however healthy the provider is
        return Sample(latency_s, 0, 0.0, response.refused)
    return Sample(latency_s, response.tokens, information_density(response.content), response.refused)


def event_for(response: AgentResponse, reasons: list[str]) -> ThrottleEvent:
    """The event that reports `reasons` against the provider of this reply."""
    return ThrottleEvent(
        provider=response.provider,
        reasons=reasons,
        latency_s=response.latency_s,
        tokens=response.tokens,
        density=information_density(response.content),
    )


class ThrottleDetector:
    """Flags sustained changes for the worse in a provider's latency, length, density or refusals.

    The latest replies (from half to twice `window` of them) are compared with at least `min_history` before them.
    A change counts when it passes its threshold and is too large for the provider's own noise to explain. Every reply
    joins the history, so a lasting change becomes the baseline.
    """

    def __init__(
        self,
        window: int = 6,
        min_history: int = 2,
        latency_factor: float = 3.0,
        length_ratio: float = 0.4,
        density_drop: float = 0.35,
    ) -> None:
        if not (1 <= window <= 32 and 1 <= min_history <= 32):
            raise InputError("window and min_history must be from 1 to 32")
        if not (latency_factor > 1 and 0 < length_ratio < 1 and 0 < density_drop < 1):
            raise InputError("latency_factor must be above 1, and length_ratio and density_drop between 0 and 1")
        self.window = window
        self.min_history = min_history
        self.latency_factor = latency_factor
        self.length_ratio = length_ratio
        self.density_drop = density_drop
        self.history_size = 64
        self._histories: dict[str, deque[Sample]] = defaultdict(lambda: deque(maxlen=self.history_size))

    def observe(self, response: AgentResponse) -> ThrottleEvent | None:
        """Record a reply; return an event if it shows that its provider has degraded."""
        history = self._histories[response.provider]
        history.append(sample_of(response))
        reasons = self.judge(list(history))
        return event_for(response, reasons) if reasons else None

    def judge(self, history: Sequence[SampleValues]) -> list[str]:
        """The signals that have degraded, given one provider's last replies, newest last."""
        if not history:
            return []
        newest = Sample(*history[-1])
        if newest.refused:
            return ["refusal"] if sum(map(_is_refused, history[-_REFUSAL_SPAN:])) >= _REFUSALS else []
        latencies, tokens, densities, _ = zip(*filterfalse(_is_refused, history), strict=True)
        reasons = []
        if newest.latency_s > _NOTICEABLE_DELAY_S and self._has_moved(
            [latency_s if latency_s > 0.001 else 0.001 for latency_s in latencies], self.latency_factor, up=True
        ):
            reasons.append("latency")
        if newest.tokens > 0 and self._has_moved(tokens, 1 / self.length_ratio, up=False):
            reasons.append("length")
        if newest.density > 0 and self._has_moved(densities, 1 / (1 - self.density_drop), up=False):
            reasons.append("density")
        return reasons

    def _has_moved(self, values: Sequence[float], factor: float, *, up: bool) -> bool:
        measured = list(filter(None, values))
        if max(measured) < factor * min(measured):  # no two means can be further apart than the extremes
            return False
        logs = map(math.log, measured)
        return self._has_risen(list(logs if up else map(neg, logs)), factor)

    def _has_risen(self, logs: list[float], factor: float) -> bool:
        """Whether some run of the latest values stands `factor` times above the rest: a two-sample t-test on logs."""
        count, threshold = len(logs), math.log(factor)
        sums = [0.0, *accumulate(logs)]
        for run in range(max(1, self.window // 2), min(2 * self.window, count - self.min_history) + 1):
            earlier = count - run
            baseline, latest = sums[earlier] / earlier, (sums[-1] - sums[earlier]) / run
            if latest - baseline <= threshold:
                continue
            # The newest reply and most of its run must show the change: one wild value is not a trend.
            raised = [value > baseline + threshold / 2 for value in logs[earlier:]]
            if not raised[-1] or sum(raised) < 0.75 * run:
                continue
            freedom = max(1, count - 2)
            squares = sum(value * value for value in logs) - earlier * baseline**2 - run * latest**2
            standard_error = math.sqrt(max(0.0, squares) / freedom * (1 / earlier + 1 / run))
            # Close to the t quantile for 1 in 50,000: a short history has to show more.
            if latest - baseline > (4 + 25 / freedom) * standard_error:
                return True
        return False
