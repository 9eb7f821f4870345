#!/bin/bash
#SBATCH --job-name=pct
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=5
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --dependency=singleton
#SBATCH --signal=TERM@180

# The job's name is the run's, so a requeued job and a new submission both continue it.
# For another run: sbatch --job-name NAME train.sbatch
run="runs/$SLURM_JOB_NAME"

# The warning before the time limit, and a pre-emption's grace time, send SIGTERM to the tasks alone.
# This shell gets it only once SLURM has ended the job, as after scancel, or has requeued it itself.
ended=false
trap 'ended=true' TERM

# One task per GPU. When one exits, the others have two minutes to finish.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=120 \
    livefair fit --config fr_balancedface.yaml --resume "$run"
status=$?

# 143: stopped by SIGTERM, with work left.
if [ "$status" -eq 143 ] && ! $ended; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
