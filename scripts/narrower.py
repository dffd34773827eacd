"""The same as `jaxembed narrower`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("narrower")
