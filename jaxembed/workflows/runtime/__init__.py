"""What all workflows need to run: devices, processes, compilation, checkpoints and progress."""
