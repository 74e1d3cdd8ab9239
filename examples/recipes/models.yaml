types:
  chat: {swap_after: 1m}   # A busy model keeps the GPU this long while others wait.
