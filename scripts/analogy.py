"""The same as `jaxembed analogy`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("analogy")
