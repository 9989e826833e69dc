# What the examples share. Source it, call `begin`, then `compare`.
# SYNCSHIM=/path/to/syncshim skips the build.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
packages=(postgresql libpmem1 python3-psutil python3-scipy python3-tabulate python3-tqdm)
build_packages=(gcc libc6-dev libjansson-dev libncurses-dev libseccomp-dev meson pkg-config)
scratch='' child='' report='' short=false
extra=()

finish() {
    trap '' INT TERM HUP
    if [[ $child ]]; then
        kill "$child" 2>/dev/null || true
        wait "$child" || true
    fi
    [[ -z $scratch ]] || rm -rf --one-file-system "$scratch"
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# The comment at the top of an example is its help.
show_help_if_asked() {
    [[ " $* " == *" --help "* || " $* " == *" -h "* ]] || return 0
    sed -n '2,/^$/s/^# \?//p' "$0"
    grep -q '^# Other options' "$0" ||
        echo "Other options go to syncshim compare: --report FILE, --output FILE, --rounds N, ..."
    exit 0
}

build() {
    echo "Building syncshim" >&2
    { meson setup "$scratch/build" "$root" && meson compile -C "$scratch/build"; } \
        >"$scratch/build.log" 2>&1 || die "the build failed:"$'\n'"$(tail -n 20 "$scratch/build.log")"
    SYNCSHIM=$scratch/build/syncshim
}

# Usage: begin ARGUMENT...
# Installs what is missing and builds in a directory that goes when the example ends.
begin() {
    show_help_if_asked "$@"
    local argument previous=''
    for argument; do
        if [[ $argument == --short ]]; then short=true; else extra+=("$argument"); fi
        [[ $previous != --report && $argument != --report=* ]] || report=${argument#--report=}
        previous=$argument
    done
    [[ -z $report ]] || packages+=(python3-jinja2 python3-matplotlib)
    [[ ${SYNCSHIM:-} ]] || packages+=("${build_packages[@]}")
    "$root/tests/install-packages" <(printf '%s\n' "${packages[@]}") >&2

    trap finish EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM
    trap 'exit 129' HUP
    scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}" syncshim-example-XXXXXX)
    [[ ${SYNCSHIM:-} ]] || build
    export PYTHONDONTWRITEBYTECODE=1
}

# Usage: pick LONG SHORT
pick() {
    if $short; then echo "$2"; else echo "$1"; fi
}

# The user's options come last, and so win.
tool() {
    # In the background, since bash runs no trap while it waits for a foreground command.
    "$SYNCSHIM" "$@" "${extra[@]}" &
    child=$!
    wait "$child"
    child=
}

compare() {
    tool compare --output /dev/null "$@"
}
