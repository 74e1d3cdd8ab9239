pools:
  sources: {limit: 16}   # All hosts together.
  host:                  # Each host. It also slows down on a 429, and obeys Retry-After.
    limit: 2
    rate: 120/1m
    burst: 10
types:
  fetch:
    timeout: 30s
    cache_for: 5m        # Later callers get the last answer.
    max_queued: 10000    # Beyond this, callers are refused at once instead of waiting for hours.
