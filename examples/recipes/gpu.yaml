pools:
  ingest:
    limit: 1                                # One file at a time, however many workers there are.
    linger: 30s                             # The GPU stays busy after a caller that timed out has gone.
    breaker: {failures: 3, open_for: 10s}   # While the server restarts, files wait instead of failing.
types:
  ingest: {timeout: 10m}
