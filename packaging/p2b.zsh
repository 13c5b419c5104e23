#compdef p2b-optimize p2b-record p2b-convert p2b-perf2bolt p2b-profgen p2b-report
# The options come from --help.

local formats='fdata preagg yaml llvm extbinary gcc propeller pprof' dashes=${words[(i)--]}
if [[ $service != p2b-(record|optimize) ]]; then
    formats+=' p2b'
elif ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi
_arguments '*:file:_files' -- \
    '*--source=*:source:(auto hardware spe lookahead ip)' \
    '*--tracker=*:tracker:(auto bpf perf)' \
    "*--format=*:format:_sequence compadd - $formats" \
    '*=PID*:pid:_pids' '*=DIR*:directory:_directories' '*=(FILE|PATH)*:file:_files'
