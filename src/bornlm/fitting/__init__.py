"""What every kind of training shares: the loop, progress, checkpoints, settings and Adam."""
