pools:
  tokens: {rate: 1000/1h, burst: 1000, per_key: true}   # For each customer.
