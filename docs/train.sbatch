#!/bin/bash
#SBATCH --job-name=livefair
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=5
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@120

# One task per GPU. A requeued job keeps its id, so the same line starts the run and continues it.
# SIGTERM, two minutes before the time limit or on pre-emption, saves first.
srun livefair fit --config fr_balancedface.yaml --resume "runs/pct-$SLURM_JOB_ID"
