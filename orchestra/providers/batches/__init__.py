"""The vendors' batch APIs: calls that may wait a day, at half price. Nothing here stores, retries or waits."""
