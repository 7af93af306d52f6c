#!/bin/bash
# Lends one node to a standing Sluice cluster, until it has had no work for ten minutes.
#
# Usage: sbatch --array=1-4 [sbatch's options] executor.sbatch --cluster nats://head:4222 --token-file FILE
#
#SBATCH --job-name=sluice-executor
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --time=12:00:00

set -u
# Working files go on the node's own disk.
data=$(mktemp -d) || exit
trap 'rm -rf "$data"' EXIT

# Tasks may reserve the memory that was granted. Where Slurm enforces that with a cgroup, Sluice
# also finds it by itself.
mebibytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
((mebibytes == 0)) || export SLUICE_MEMORY_FOR_TASKS=${mebibytes}MiB

sluice executor --name "$SLURMD_NODENAME-$SLURM_JOB_ID" --data "$data" --listen 0.0.0.0:0 \
	--slots "$SLURM_CPUS_ON_NODE" --gpus "${CUDA_VISIBLE_DEVICES:-none}" --idle-exit 10m "$@" &
executor=$!

# Slurm may send SIGTERM to this shell alone.
trap 'kill "$executor" 2>/dev/null; wait "$executor"; exit' TERM
wait "$executor"
