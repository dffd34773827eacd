"""The same as `jaxembed apply`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("apply")
