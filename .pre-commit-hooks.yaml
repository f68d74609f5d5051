- id: pipeplan-check
  name: pipeplan check
  description: Says whether each launch file would run. Set `files` to match yours.
  entry: pipeplan check --each
  language: python
  files: '(^|/)(pre)?train[^/]*\.(sh|slurm|sbatch)$|(^|/)ds_config[^/]*\.json$'
