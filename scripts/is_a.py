"""The same as `jaxembed is_a`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("is_a")
