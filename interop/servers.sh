# shellcheck shell=bash
# For checks to source: a scratch folder, and servers that end with the check.

scratch=$(mktemp -d)
# shellcheck disable=SC2034 # It is for the checks.
bin=${CARGO_TARGET_DIR:-target}/debug

stop_servers() {
  local running
  mapfile -t running < <(jobs -p)
  [ ${#running[@]} -eq 0 ] || kill "${running[@]}" 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap stop_servers EXIT

# Runs a command that prints a URL once it listens, and sets $url.
start_server() {
  mkfifo "$scratch/url"
  PORT=0 "$@" >"$scratch/url" &
  # shellcheck disable=SC2034
  read -r -t 60 url <"$scratch/url"
  rm "$scratch/url"
}

# Sets $MCP_NGINX to Debian's nginx. The package is unpacked rather than installed, which would start
# a service on port 80.
install_nginx() {
  local folder=${MCP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/mcp-interop}/nginx
  export MCP_NGINX=$folder/usr/sbin/nginx
  if [ ! -x "$MCP_NGINX" ]; then
    (cd "$scratch" && { apt-get download -qq nginx || { apt-get update -qq && apt-get download -qq nginx; }; })
    dpkg-deb -x "$scratch"/nginx_*.deb "$folder"
  fi
}
