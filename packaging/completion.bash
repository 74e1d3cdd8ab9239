# Completion for weir. It reads `--help`, so it knows whatever the installed program does.
# shellcheck shell=bash

_weir() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("$1") help word words
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -- ]] && return
    if _weir_commands "${command[@]}" | grep -qxF -- "$word"; then command+=("$word"); fi
  done

  if [[ $current == -* ]]; then
    help=$("${command[@]}" --help 2>/dev/null)
    words=$(grep -oE '^ +-[-_,a-zA-Z]+( +--[-a-z]+)?' <<<"$help" | grep -oE -- '--[-a-z]+\b')
  else
    words=$(_weir_commands "${command[@]}")
  fi
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}

_weir_commands() {
  "$@" --help 2>/dev/null | sed -nE '/^(Processes|Jobs|Operation|Commands):$/,/^$/ s/^  ([-a-z]+) .*/\1/p'
}

complete -o default -F _weir weir
