"""The same as `jaxembed broader`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("broader")
