# shellcheck shell=sh
# The start of every workload step. syncshim-workload(5) describes these functions.
set -eu

# Without SHIM_LIBRARY the program runs bare, as it does for set-up and recovery.
become_shimmed() {
	if [ -n "${SHIM_LIBRARY:-}" ]; then
		read -r _pid _ </proc/self/stat # In a subshell, $$ is the parent.
		echo "$_pid" >"$RUN/shim.pid"
		export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$SHIM_LIBRARY" # ASan must come first.
		export SYNCSHIM_POLICY="${SHIM_POLICY:-}"
		[ -z "${SHIM_STATS:-}" ] || export SYNCSHIM_STATS="$SHIM_STATS"
	fi
	exec "$@"
}

shim() {
	(become_shimmed "$@")
}

serve() {
	become_shimmed "$@" </dev/null >>"$RUN/server.log" 2>&1 &
	echo $! >"$RUN/server.pid"
}

# kill -0 would take a zombie for a running server.
server_running() {
	{ read -r _pid <"$RUN/server.pid" && read -r _stat <"/proc/$_pid/stat"; } 2>/dev/null || return 1
	case ${_stat##*) } in Z* | X*) return 1 ;; esac
}

await() {
	until "$@" >/dev/null 2>&1; do
		if ! server_running; then
			tail -n 8 "$RUN/server.log" >&2
			return 1
		fi
		sleep 0.05
	done
}

stop_server() {
	if ! server_running; then
		echo "the server had already ended" >&2
		tail -n 8 "$RUN/server.log" >&2
		return 1
	fi
	kill -s "$1" "$_pid"
	while server_running; do sleep 0.05; done
}

settings() {
	[ -z "${SETTINGS:-}" ] || printf '%s\n' "$SETTINGS"
}

with_settings() {
	_rest=${SETTINGS:-}
	while [ -n "$_rest" ]; do
		_line=${_rest%%"
"*}
		_rest=${_rest#"$_line"}
		_rest=${_rest#?}
		set -- "$@" "--$_line"
	done
	"$@"
}
