pools:
  model: 2
types:
  # A button: pressing it again within the minute does nothing.
  regenerate: {pools: [model], cooldown: 1m}
  # An edit: it must not be lost, so the newest runs when the minute is over.
  refresh: {pools: [model], cooldown: 1m, on_duplicate: replace}
