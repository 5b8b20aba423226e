#!/usr/bin/env bash
# Installs a copy of the checkout in each of three ways, removes it, and uses what was installed.
# `make test-install` runs this, with the toolchain's variables set.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Cargo names its own copies of a repository after this.
name=gpupgo-install-test-$$
checkout=$work/$name

mkdir "$checkout"
git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C "$checkout" -x
git -C "$checkout" init -q
git -C "$checkout" add -f .
git -C "$checkout" -c user.name=test -c user.email=test@invalid commit -qm test

# The dependencies need not be built again.
mkdir "$checkout/target"
cp -a "$root/target/release" "$checkout/target"
make -C "$checkout" install PREFIX="$work/made"
make -C "$checkout" dist
mkdir "$work/moved here"
tar -C "$work/moved here" --strip-components=1 -xf "$checkout"/target/dist/gpupgo-*.tar.gz
env -u CARGO_TARGET_DIR -u LLVM_CONFIG cargo install --root "$work/cargo" --git "file://$checkout"
rm -rf "$checkout" "${CARGO_HOME:-$HOME/.cargo}"/git/{checkouts,db}/"$name"-*

for prefix in made "moved here" cargo; do
  "$root/tests/use_installed.sh" "$work/$prefix"
done
