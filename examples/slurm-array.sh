#!/bin/sh
# Verifies a launch file in shards: sbatch --wait slurm-array.sh launches.json
# Then: kernelproof merge shard-*.json
#SBATCH --array=0-3
#SBATCH --cpus-per-task=1
#SBATCH --output=shard-%a.log

kernelproof verify "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
  --jobs "$SLURM_CPUS_PER_TASK" --format json >"shard-$SLURM_ARRAY_TASK_ID.json"
# The verdicts are for `merge` to judge, so the task fails only if it wrote no report.
test -s "shard-$SLURM_ARRAY_TASK_ID.json"
