#!/bin/bash
# The whole run inside one job, on one node. Submit it again to resume after the time runs out.
#
#   sbatch cluster/one_allocation.sbatch study.toml --out out
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=01:00:00
exec metalica-grid run "$@" --workers "$SLURM_CPUS_PER_TASK"
