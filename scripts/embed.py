"""The same as `jaxembed embed`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("embed")
