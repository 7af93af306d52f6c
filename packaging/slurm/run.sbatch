#!/bin/bash
# Runs a Sluice job on the nodes of a Slurm allocation. If the time limit comes first, it
# requeues itself, and the next allocation carries on from the tasks that have finished.
#
# Usage: sbatch [sbatch's options] run.sbatch JOB [the flags of sluice run]
#
#SBATCH --job-name=sluice
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --time=1:00:00
# Carry on if a node fails, other than the first.
#SBATCH --no-kill
# Keep one log over all the allocations.
#SBATCH --requeue
#SBATCH --open-mode=append

# Load what the job's commands need here, or before you call sbatch.
# module load python

set -u
# A task that is longer than the time limit never finishes, so give up in the end.
max_restarts=10
restarts=${SLURM_RESTART_COUNT:-0}
job=$SLURM_JOB_ID
[[ ! -v SLURM_ARRAY_JOB_ID ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# {{date}} must be the same day in every allocation, so the job's comment remembers when the
# first one began. An --at among the arguments wins.
at=$(squeue --noheader --jobs="$job" --format=%k) || exit
if [[ $at != sluice-at=* ]]; then
	at=sluice-at=$(date -u +%FT%TZ)
	scontrol update JobId="$job" Comment="$at"
fi

sluice run --slurm --resume --at "${at#*=}" "$@" &
run=$!

# Slurm may send SIGTERM to this shell alone, and it kills what is left once the shell has ended.
trap 'trap "" TERM; kill "$run" 2>/dev/null' TERM
wait "$run" # A signal cuts this short, so wait again.
trap '' TERM
wait "$run"
status=$?

if ((status != 0 && restarts < max_restarts)) && [[ $(squeue --noheader --jobs="$job" --format=%r) == TimeLimit ]]; then
	scontrol requeue "$job"
fi
exit "$status"
