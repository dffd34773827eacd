"""A module for each command, with `define(flags)` and `run(flags)`."""
