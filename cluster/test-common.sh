# What test-slurm, test-sge and test-htcondor share. Each is run as: SCRIPT start|stop DIR
set -euo pipefail
[[ $# == 2 && $1 =~ ^(start|stop)$ ]] || { echo "usage: $0 start|stop DIR" >&2; exit 2; }
mkdir -p "$2"
dir=$(realpath "$2")

within_a_minute() {
    for _ in $(seq 300); do "$@" && return; sleep 0.2; done
    return 1
}
free_port() {
    python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])'
}
has_ended() { [[ $(ps -o state= -p "$1") =~ ^Z?$ ]]; }
stop_daemons() {  # by their pid files
    for file; do
        [[ -f $file ]] && pid=$(< "$file") && kill "$pid" || continue
        within_a_minute has_ended "$pid"
    done
}
require_only_loopback() {
    [[ $(ip -brief link show up | cut -d ' ' -f 1) == lo ]] && return
    echo "$0 runs only where loopback is the one network. Use .ci/queues." >&2
    exit 1
}
