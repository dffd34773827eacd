"""The same as `jaxembed hierarchy`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("hierarchy")
