# shellcheck shell=bash disable=SC2034
# Settings shared by the scripts in this folder. Sourced, not run.
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=${HERE%/e2e/cluster}
export CLUSTER_DIR=${CLUSTER_DIR:-${TMPDIR:-/tmp}/rouse-cluster}             # state; `down` deletes it
export CLUSTER_CACHE=${CLUSTER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rouse} # installed programs; kept
export CLUSTER_STOCK_LIMITS=${CLUSTER_STOCK_LIMITS:-}                        # 1 keeps default API rate limits
export CLUSTER_BIN=$CLUSTER_CACHE/bin
export CNI_BIN=${CNI_BIN:-/usr/lib/cni}
export PATH=$CLUSTER_CACHE/conda/bin:$PATH:/usr/sbin

KEDA=github.com/kedacore/keda/v2
METRICS_SERVER=sigs.k8s.io/metrics-server
GATEWAY_API=sigs.k8s.io/gateway-api

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# retry SECONDS COMMAND...: runs COMMAND until it succeeds or the time is up.
retry() {
	local end=$((SECONDS + $1))
	shift
	until "$@" >/dev/null 2>&1; do
		((SECONDS < end)) || die "timed out waiting for: $* (logs: $CLUSTER_DIR/log)"
		sleep 0.3
	done
}

# Prints the pid of the cluster's init process. Fails if it is gone or the pid was reused.
node_pid() {
	local pid
	pid=$(pgrep -P "$(cat "$CLUSTER_DIR/unshare.pid" 2>/dev/null)" 2>/dev/null) &&
		grep -qzxF "$CLUSTER_DIR" "/proc/$pid/cmdline" && echo "$pid"
}

# pinned FOLDER MODULE FIELD: prints the Version or Dir of the MODULE that FOLDER/go.mod pins.
pinned() { go -C "$HERE/$1" list -m -f "{{.$3}}" "$2"; }
