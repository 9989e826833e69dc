# shellcheck shell=bash
# Completion for syncshim(1). Commands, options and names come from the tool, so none goes stale.

# Usage: _syncshim_offer WORDS
_syncshim_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Completes the last name in a rule: a class after class=, a policy before any @.
_syncshim_rules() {
    local word=${cur#[\'\"]} names=
    local lead=${word%"${word##*[;+=,]}"}
    if [[ ${word##*[;\&]} == *class=* ]]; then
        names='wal data temp dir other'
    elif [[ ${word##*[;+]} != *[@:]* ]]; then
        names=$("$tool" policies 2>/dev/null | sed -n 's/^\([a-z0-9_]*\) (.*/\1/p')
    fi
    local name
    for name in $names; do
        [[ $lead$name != "$word"* ]] || COMPREPLY+=("$lead$name")
    done
    # Outside quotes, readline replaces only what follows the last of its own word breaks.
    if [[ $word == "$cur" ]]; then
        COMPREPLY=("${COMPREPLY[@]#"${word%"${word##*[=:@]}"}"}")
        [[ ${word%"${word##*[=:@]}"} != *@ ]] || COMPREPLY=("${COMPREPLY[@]/#/@}")
    fi
    compopt -o nospace 2>/dev/null
}

_syncshim_runs() {
    "$tool" stats 2>/dev/null | awk '$2 == "live" || $2 == "orphaned" { print $1 }'
}

# Hands over to the completion of the command that is to be run, if the cursor has reached it.
_syncshim_inner_command() {
    local i start=
    for ((i = 2; i <= cword; i++)); do
        case $command:${words[i]} in
        *:--) start=$((i + 1)) ;;
        run:-[pot] | run:--policy | run:--plugin | run:--class | run:--via | run:--slower-than | run:--output | run:--trace) ((i++)) ;;
        doctor:-s | doctor:--seconds) ((i++)) ;;
        *:-*) ;;
        run:* | doctor:*) start=$i ;;
        esac
        [[ -z $start ]] || break
    done
    [[ $start ]] && ((start <= cword)) || return 1
    # COMP_WORDS is split at = and : too, so the command stands later there.
    for ((i = start; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} != "${words[start]}" ]] || break
    done
    _command_offset "$i"
    return 0
}

_syncshim() {
    local cur prev words cword tool=$1
    _init_completion -n '=:@' || return
    __expand_tilde_by_ref tool
    local command=${words[1]}
    if ((cword == 1)); then
        _syncshim_offer "--help --version $("$tool" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')"
        return
    fi
    _syncshim_inner_command && return
    case $command:$prev:$cur in
    *:--via:*) _syncshim_offer "preload seccomp" ;;
    *:--dump:*) _filedir json ;;
    stats:-p:*) _syncshim_offer "$(_syncshim_runs)" && _filedir json ;;
    *:--engine:*) _syncshim_offer "auto replay guest" ;;
    *:--fault:*) _syncshim_offer write-error ;;
    *:--keep:*) _filedir -d ;;
    *:--plugin:*) _filedir so ;;
    *:--class:*) _syncshim_offer "wal= data= temp= other=" && compopt -o nospace 2>/dev/null ;;
    *:-p:* | *:--policy:* | policies:*:[!-]* | policies:*:) _syncshim_rules ;;
    *:-w:* | *:--workload:*)
        _syncshim_offer "$("$tool" compare --list 2>/dev/null | awk '/^ *[a-z][-a-z]*  / { print $1 }')"
        _filedir workload
        ;;
    *:*:-*) _syncshim_offer "$("$tool" "$command" --help 2>/dev/null | grep -o -- '--[a-z][-a-z]*')" ;;
    disk:--measure:*) _filedir -d ;;
    disk:-o:* | disk:--output:*) _filedir json ;;
    disk:* | *:--on:*) _syncshim_offer "$("$tool" disk --list | sed -n 's/^\([a-z0-9]\+\) .*/\1/p')" ;;
    set:*) if [[ $prev =~ ^[0-9]+$ ]]; then _syncshim_rules; else _syncshim_offer "$(_syncshim_runs)"; fi ;;
    top:*) _syncshim_offer "$(_syncshim_runs)" ;;
    stats:*)
        _syncshim_offer "$(_syncshim_runs)"
        _filedir json
        ;;
    *) _filedir ;;
    esac
}

complete -F _syncshim syncshim
