#!/usr/bin/env bash
# Splits a document into paragraphs, has them embedded in batches, and writes its vectors to
# INDEX/PATH.jsonl. Usage: weir worker --type docs --type embed --batch -- handle.sh INDEX
set -euo pipefail

if [[ $WEIR_TYPE == embed ]]; then
  # A paragraph a line comes in, and a vector a line goes out. A model would do better.
  exec jq -c '[length, (split(" ") | length), (explode | add)]'
fi

entry=$1/$WEIR_PATH.jsonl
if [[ $WEIR_EVENT == delete ]]; then
  rm -f "$entry"
elif outcomes=$(weir job results); then
  mkdir -p "$(dirname "$entry")"
  jq -c 'if .state == "SUCCEEDED" then .result | fromjson else error(.error) end' \
    <<<"$outcomes" >"$entry.new"
  mv "$entry.new" "$entry"
  echo "$(wc -l <"$entry") vectors"
else
  jq -Rsc 'ltrimstr("\ufeff") | gsub("\r\n?"; "\n") | split("\n\n")[] | gsub("^\\s+|\\s+$"; "")
    | select(. != "")' "$WEIR_FILE" | weir job spawn embed --jsonl -
fi
