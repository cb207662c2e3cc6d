# shellcheck shell=bash
# What the manifests say, for the scripts beside this one.

# The published libraries of the checkout in the current folder.
libraries() {
  local manifest
  for manifest in mcp*/Cargo.toml; do
    if [ -f "${manifest%/*}/src/lib.rs" ] && ! grep -q '^publish = false' "$manifest"; then echo "${manifest%/*}"; fi
  done
}

# The features of the crate in the folder $1.
features() {
  awk '/^\[/ { inside = $0 == "[features]" } inside && $2 == "=" && $1 != "default" { print $1 }' "$1/Cargo.toml"
}
