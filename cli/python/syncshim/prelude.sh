# shellcheck shell=sh
# The start of every workload step. syncshim-workload(5) describes these functions.
set -eu

SERVER_FILES=server
_notes=$RUN/shim.notes

# Outside /run, crashtest's guest writes to memory that outlasts the cut, which would hide a loss.
stay_in_guest() {
    _far=$(find "$DATA" -type l -exec realpath -m {} + | grep -Ev '^/(run|dev)/' | head -n 1)
    [ -n "$_far" ] || return 0
    echo "a link leads to $_far, which no power cut would reach: copy data in [setup]" >&2
    return 1
}

# Linking changes a file's ctime, and a copy keeps its mtime, so only its birth tells its age.
old_hard_link() {
    find "$DATA" -type f -links +1 -writable -exec stat -c '%.3W %n' {} + 2>/dev/null |
        awk -v began="$(stat -c %.3Y "$SHIM_BEGAN")" \
            '$1 + 0 > 0 && $1 + 0 < began + 0 { sub(/^[^ ]* /, ""); print; exit }'
}

# In [setup], detach.py takes this one's place. A later step may link to a copy that it made on
# another disk, but a file from before the run is somebody's data.
detach_data() {
    [ -z "${SHIM_IN_GUEST:-}" ] || stay_in_guest || return
    [ -n "${SHIM_BEGAN:-}" ] || return 0
    _old=$(find "$DATA" -type l -exec find -L {} -type f -writable ! -newercm "$SHIM_BEGAN" \
        -print -quit \; 2>/dev/null | head -n 1)
    [ -n "$_old" ] || _old=$(old_hard_link)
    [ -n "$_old" ] || return 0
    echo "a link leads to ${_old#"$DATA"/}, which is older than this run: copy data in [setup]" >&2
    return 1
}

# Each program is a run of its own, so each needs its own dump. compare reads this list.
list_run() {
    read -r _pid _ </proc/self/stat # In a subshell, $$ is the parent.
    read -r _now _ </proc/uptime    # A process id may come round again.
    set -C                          # The first to make this file gets SHIM_STATS.
    true 2>/dev/null >"$SHIM_RUNS.first" || SYNCSHIM_STATS=$RUN/stats-$_pid-$_now.json
    printf '%s %s %s\n' "$_pid" "${SYNCSHIM_STATS##*/}" "${LD_PRELOAD:-}" >>"$SHIM_RUNS"
    [ -z "${COUNT_AS:-}" ] || echo "${SYNCSHIM_STATS##*/} $COUNT_AS" >>"$SHIM_RUNS.names"
}

# Without SHIM_LIBRARY the program runs bare, as it does for set-up and recovery. The tool is beside it.
become_shimmed() {
    if [ -n "${SHIM_LIBRARY:-}" ]; then
        [ -z "${SHIM_STATS:-}" ] || export SYNCSHIM_STATS="$SHIM_STATS"
        [ -z "${SHIM_RUNS:-}" ] || list_run
        if [ "${SHIM_VIA:-}" = seccomp ]; then
            set -- "${SHIM_LIBRARY%/*}/syncshim" run --via seccomp --exec -q -- "$@"
        else
            export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$SHIM_LIBRARY" # ASan must come first.
        fi
        export SYNCSHIM_POLICY="${SHIM_POLICY:-}"
        [ -z "${SHIM_PLUGINS:-}" ] || export SYNCSHIM_PLUGINS="$SHIM_PLUGINS"
    fi
    exec "$@"
}

shim() {
    detach_data </dev/null || exit
    (become_shimmed "$@")
}

serve() {
    detach_data || exit
    become_shimmed "$@" </dev/null >>"$RUN/$SERVER_FILES.log" 2>&1 &
    echo $! >"$RUN/$SERVER_FILES.pid"
    echo $! >>"$RUN/servers.started"
}

# kill -0 would take a zombie for a running server.
server_running() {
    { read -r _pid <"$RUN/$SERVER_FILES.pid" && read -r _stat <"/proc/$_pid/stat"; } 2>/dev/null || return 1
    case ${_stat##*) } in Z* | X*) return 1 ;; esac
}

await() {
    until "$@" >/dev/null 2>&1; do
        if ! server_running; then
            tail -n 8 "$RUN/$SERVER_FILES.log" >&2
            return 1
        fi
        sleep 0.05
    done
}

stop_server() {
    if ! server_running; then
        echo "the server had already ended" >&2
        tail -n 8 "$RUN/$SERVER_FILES.log" >&2
        return 1
    fi
    echo "$_pid" >>"$RUN/servers.stopped"
    kill -s "$1" "$_pid"
    while server_running; do sleep 0.05; done
}

# The report shows this command. It is not run here, so that a step can exec it or pipe it.
show_load() {
    printf '%s\0' "$@" >"$RUN/load.command"
}

note() {
    printf '%s\n' "$*" >>"$_notes"
}

# Prints FILE@WEIGHT for each of the user's scripts. scripts.py chose names that need no quotes.
write_scripts() {
    _number=0
    while [ $((_number += 1)) -le "${SHIM_SCRIPTS:-0}" ]; do
        _word=$(printenv "SHIM_SCRIPT_$_number" | sed -n 1p)
        printenv "SHIM_SCRIPT_$_number" | sed 1d >"$RUN/${_word%@*}"
        echo "$_word"
    done
}

settings() {
    [ -z "${SETTINGS:-}" ] || printf '%s\n' "$SETTINGS"
}

setting() {
    settings | awk -v name="$1" -v value="${2:-}" '
		{ key = tolower($0); sub(/=.*/, "", key); gsub(/-/, "_", key) }
		key == name { value = substr($0, length(key) + 2) }
		END { print value }'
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
