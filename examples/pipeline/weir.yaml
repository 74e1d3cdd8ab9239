pools:
  gpu: 1
types:
  docs: {max_attempts: 20}
  embed: {pools: [gpu], batch: {max: 32, wait: 50ms}, cache_for: 7d, max_attempts: 20}
