"""The same as `jaxembed align`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("align")
