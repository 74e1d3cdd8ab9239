#!/usr/bin/env bash
# Makes the .deb files, the archive and a wheel of it in BUILD/packages. Takes a build folder in which
# `weir` has been built.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
cd "$1"
mkdir -p packages
rm -f packages/{*.deb,weir-*-linux-*,weir_bin-*}
cpack -B packages
rm -rf packages/_CPack_Packages

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$here/archive.sh" . "$work/weir"
version=$(./weir --version | cut -d' ' -f2)
tar -C "$work" --owner=0 --group=0 -czf "packages/weir-$version-linux-$(uname -m).tar.gz" weir

mv "$work/weir" "$work/weir_bin"
cp "$here/wheel/__init__.py" "$work/weir_bin"
sed "s/@VERSION@/$version/" "$here/wheel/pyproject.toml" >"$work/pyproject.toml"
/usr/bin/python3 -m build --no-isolation --wheel --outdir packages \
  "--config-setting=--build-option=--plat-name=manylinux_2_17_$(uname -m)" "$work" >"$work/log" 2>&1 ||
  { cat "$work/log" && exit 1; }
ls packages
