"""The same as `jaxembed evaluate`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("evaluate")
