# shellcheck shell=bash
# Sourced by scripts that run nginx. It moves into the new folder $work, and at exit stops $nginx_id and removes that.
work=$(mktemp -d)
nginx_id=
clean_up() {
    if [ -n "$nginx_id" ]; then kill "$nginx_id" 2>/dev/null && wait "$nginx_id"; fi
    rm -rf "$work"
}
trap 'clean_up || true' EXIT
cd "$work" || exit

is_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
