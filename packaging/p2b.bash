# shellcheck shell=bash
# Completion for bash. The options come from --help.

_p2b() {
    local word=$2 option=$3 choices i
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- && ($1 == *record || $1 == *optimize) ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif ((i + 1 == COMP_CWORD)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return
    done
    # "=" is a word of its own.
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    case $option in
    --source) choices="auto hardware spe lookahead ip" ;;
    --tracker) choices="auto bpf perf" ;;
    --format)
        choices="fdata preagg yaml llvm extbinary gcc propeller pprof"
        [[ $1 == *record ]] || choices+=" p2b"
        ;;
    *)
        [[ $word == -* ]] || return 0
        choices=$("$1" --help | sed -nE 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p')
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _p2b p2b-{optimize,record,convert,perf2bolt,profgen,report}
