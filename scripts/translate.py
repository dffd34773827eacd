"""The same as `jaxembed translate`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("translate")
