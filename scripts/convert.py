"""The same as `jaxembed convert`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("convert")
