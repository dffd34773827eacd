"""The same as `jaxembed plot`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("plot")
