"""Budget, evaluation, checkpoints, the run folder, comparisons and their statistics."""
