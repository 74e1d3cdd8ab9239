#!/usr/bin/env bash
# Gathers the program and every library that it loads in a folder that can be moved anywhere.
# Usage: archive.sh BUILD FOLDER
set -euo pipefail

build=$1 out=$2
cmake --build "$build" --target weir_launcher >/dev/null
cmake --install "$build" --component program --strip --prefix "$out" >/dev/null
mkdir "$out/lib"
mv "$out/bin/weir" "$out/lib/weir.bin"
install --strip "$build/weir_launcher" "$out/bin/weir"

mapfile -t libraries < <(ldd "$out/lib/weir.bin" | grep -o '/[^ ]*')
cp --dereference "${libraries[@]}" "$out/lib"
mv "$out"/lib/ld-linux* "$out/lib/weir"

# Their licences ask that their notices go with them, and that their sources can be found.
for library in "${libraries[@]}"; do
  dpkg-query --search "*/$(basename "$(realpath "$library")")" | cut -d: -f1
done | sort -u | while read -r package; do
  cp "/usr/share/doc/$package/copyright" "$out/share/doc/weir/copyright.$package"
  dpkg-query --show --showformat '${source:Package} ${source:Version}\n' "$package"
done | sort -u >"$out/share/doc/weir/debian-sources"
