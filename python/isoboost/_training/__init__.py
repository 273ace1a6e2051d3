"""What `train` and `cv` are made of: the loop over rounds, folds and the progress bar."""
