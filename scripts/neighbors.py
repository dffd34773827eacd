"""The same as `jaxembed neighbors`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("neighbors")
