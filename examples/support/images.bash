# File systems on scratch images. Source it, with the example's arguments, after common.bash.
# shellcheck disable=SC2154 # common.bash sets scratch.

show_help_if_asked "$@"
((EUID == 0)) || die "mounting images takes root"

# In a mount namespace of its own, nobody else sees the mounts, and they cannot outlive the example.
[[ ${IMAGES_NAMESPACE:-} == "$$" ]] || IMAGES_NAMESPACE=$$ exec unshare --mount "$0" "$@"

mounted=()
declare -A schedulers=() # A loop device keeps its scheduler after it is detached.

undo() {
    local queue place
    for queue in "${!schedulers[@]}"; do echo "${schedulers[$queue]}" >"$queue" || true; done
    for place in "${mounted[@]}"; do umount --lazy "$place" || true; done
}

# Usage: mount_at NAME MOUNT-ARGUMENT...
mount_at() {
    local place=$scratch/$1
    shift
    chmod 755 "$scratch" # The server runs as nobody.
    mkdir "$place"
    mounted+=("$place")
    mount "$@" "$place"
}

# Usage: make_filesystem NAME TYPE MOUNT-OPTIONS MEBIBYTES
make_filesystem() {
    local image=$scratch/$1.img
    echo "Making $1" >&2
    # Written out and never discarded, so that no run pays for filling the image's holes.
    (umask 077 && dd if=/dev/zero of="$image" bs=1M count="$4" conv=fsync status=none)
    case $2 in
    ext*) mke2fs -q -t "$2" -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 "$image" ;;
    *) "mkfs.$2" -q -K "$image" >/dev/null ;;
    esac
    mount_at "$1" -t "$2" -o "loop,$3" "$image"
    # Otherwise the image is cached twice, and the loop device never waits for the disk.
    losetup --direct-io=on "$(device_of "$1")" || echo "$1: no direct I/O on its image" >&2
}

device_of() {
    findmnt --noheadings --output SOURCE --mountpoint "$scratch/$1"
}

# Usage: scheduler_file NAME
scheduler_file() {
    echo "/sys/block/$(basename "$(device_of "$1")")/queue/scheduler"
}

# Usage: set_scheduler NAME SCHEDULER
set_scheduler() {
    local queue
    queue=$(scheduler_file "$1")
    schedulers[$queue]=$(sed 's/.*\[\(.*\)\].*/\1/' "$queue")
    echo "$2" >"$queue"
}
