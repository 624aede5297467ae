#!/usr/bin/env bash
# A coordinator that requeues itself at its time limit, until no search is running.
#
#   sbatch [SLURM OPTION…] coordinator.sbatch [SPEC…] [COORDINATOR OPTION…]
#
# SWARMTUNE_CLUSTER  A folder that every node sees. Default: swarmtune-cluster, where you submit.
# SWARMTUNE_DB       A PostgreSQL URL. Default: a server inside this job, with its data in that folder.
# SWARMTUNE_LISTEN   Default: a free port on every interface, which workers learn from the join file.
# SWARMTUNE_METRICS  Where to serve health checks and metrics. Default: a free port on loopback.
#
#SBATCH --job-name=swarmtune-coordinator
#SBATCH --time=04:00:00
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
set -euo pipefail

cluster=${SWARMTUNE_CLUSTER:-swarmtune-cluster}
umask 077
mkdir -p "$cluster"

child='' signal=''
stop() {
  signal=$1
  [[ -z $child ]] || kill -TERM "$child" 2>/dev/null || true
}
trap 'stop time-limit' USR1
# This is scancel or pre-emption. Slurm itself requeues a job that it has pre-empted.
trap 'stop terminated' TERM

swarmtune=(swarmtune)
[[ -n ${SWARMTUNE_DB:-} ]] || swarmtune=(swarmtune-with-postgres "$cluster/postgres" swarmtune)

command -v curl >/dev/null || { echo "This job needs curl" >&2 && exit 1; }
token=$("${swarmtune[@]}" token --admin)
echo "$token" >"$cluster/admin-token"

# A worker with nothing to do gives its node back, and waits as a held job with its name in here.
held=$cluster/held
mkdir -p "$held"

# The metrics tell when to release them. They get a loopback port that nothing on this node has.
port=$((20000 + SLURM_JOB_ID % 10000))
while grep --quiet --no-messages ":$(printf %04X $port) " /proc/net/tcp{,6}; do port=$((port + 1)); done
metrics=${SWARMTUNE_METRICS:-127.0.0.1:$port}

# Releases at most one worker for each trial that waits.
release_workers() {
  local file task queued
  queued=$(curl --silent --max-time 5 --noproxy '*' "http://$metrics/metrics" |
    sed -n 's/^swarmtune_trials_queued //p') || return 0
  for file in "$held"/*; do
    [[ -e $file && $queued -gt 0 ]] || break
    task=${file##*/}
    # Its priority is 0 once the hold has taken effect.
    [[ $(squeue --noheader --array --jobs="$task" --format=%Q 2>/dev/null) == 0 ]] || continue
    if scontrol release "$task"; then
      echo "Trials are waiting; released job $task" >&2
      rm -f "$file"
      queued=$((queued - 1))
    fi
  done
}

dismiss_workers() {
  local tasks
  mapfile -t tasks < <(ls "$held")
  rm -rf "$held"
  ((${#tasks[@]} == 0)) || scancel --quiet "${tasks[@]}" || true
}

if [[ -z $signal ]]; then
  "${swarmtune[@]}" coordinator --listen "${SWARMTUNE_LISTEN:-0.0.0.0:0}" --metrics "$metrics" \
    --join-file "$cluster/join.json" --exit-when-done "$@" &
  child=$!
  next_look=5
  while kill -0 "$child" 2>/dev/null; do
    if [[ -z $signal ]] && ((SECONDS >= next_look)); then
      release_workers
      next_look=$((SECONDS + 20))
    fi
    sleep 1 || true
  done
fi

case $signal in
  time-limit)
    echo "The time limit is near; requeueing job $SLURM_JOB_ID" >&2
    scontrol requeue "$SLURM_JOB_ID"
    ;;
  '')
    dismiss_workers
    wait "$child"
    ;;
esac
