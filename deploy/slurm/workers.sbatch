#!/usr/bin/env bash
# An array of workers. Each requeues itself at its time limit, and gives its node back while it has
# no work.
#
#   sbatch [--array=1-N] [--gpus=1] [SLURM OPTION…] workers.sbatch [WORKER OPTION…]
#
# SWARMTUNE_CLUSTER  The folder of coordinator.sbatch. Default: swarmtune-cluster, where you submit.
#
#SBATCH --job-name=swarmtune-worker
#SBATCH --array=1-4
#SBATCH --time=04:00:00
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --output=%x-%A_%a.log
#SBATCH --open-mode=append
set -euo pipefail

cluster=${SWARMTUNE_CLUSTER:-swarmtune-cluster}
# One task's SLURM_JOB_ID is also the whole array's, so it must not be used to requeue.
task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
umask 077
# A worker needs neither, though the shell that submitted it may have had both.
unset SWARMTUNE_DB SWARMTUNE_TOKEN

child='' signal=''
stop() {
  signal=$1
  [[ -z $child ]] || kill -TERM "$child" 2>/dev/null || true
}
trap 'stop time-limit' USR1
# This is scancel or pre-emption. Slurm itself requeues a job that it has pre-empted.
trap 'stop terminated' TERM

# It is there still if someone else released this job.
rm -f "$cluster/held/$task"
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT

options=("$@")
is_given() { [[ " ${options[*]} " == *" $1"[\ =]* ]]; }
default() { is_given "$1" || options+=("$1" "$2"); }

default --name "$SLURMD_NODENAME-$task"
default --cache-dir "$cache"
default --exit-when-idle 5m
if ((${SLURM_GPUS_ON_NODE:-0} > 0)); then
  default --device cuda
else
  # Left to itself, a worker counts on the whole node.
  default --device cpu
  default --threads 1
  # With `--threads` of the user's own, fewer trials fit.
  threads=$(sed -E 's/.*--threads[ =]([0-9]+).*/\1/' <<<"${options[*]}")
  default --slots $((SLURM_CPUS_ON_NODE > threads ? SLURM_CPUS_ON_NODE / threads : 1))
  mebibytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
  ((mebibytes == 0)) || default --memory "$((mebibytes * 85 / 100))MiB"
fi

if [[ -z $signal ]]; then
  swarmtune worker --join-file "$cluster/join.json" "${options[@]}" &
  child=$!
  # A signal cuts `wait` short.
  while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
fi

case $signal in
  time-limit)
    echo "The time limit is near; requeueing job $task" >&2
    scontrol requeue "$task"
    ;;
  '')
    wait "$child"
    # The coordinator's job keeps this folder until its searches have ended.
    if touch "$cluster/held/$task" 2>/dev/null; then
      echo "Holding job $task until trials wait for it" >&2
      scontrol requeuehold "$task"
    fi
    ;;
esac
