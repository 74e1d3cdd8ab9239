#!/usr/bin/env bash
# The conformance suite's handler, for `weir worker`.
read -r port mode || true
[[ $mode == big ]] && exec head -c 70000000 /dev/zero
[[ $mode == block ]] && trap '' TERM
exec 3<>"/dev/tcp/127.0.0.1/$port"
read -r line <&3 && echo "$line"
