"""Planning an experiment: from factors and conditions to a sheet of runs."""
