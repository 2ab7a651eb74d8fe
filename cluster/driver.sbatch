#!/bin/bash
# The driver as a small, long job of its own, which submits the workers' jobs.
#
#   sbatch cluster/driver.sbatch study.toml --out out --cluster cluster/slurm.toml
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=12:00:00
exec metalica-grid run "$@"
