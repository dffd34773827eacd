"""The same as `jaxembed meta`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("meta")
