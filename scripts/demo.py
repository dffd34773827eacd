"""The same as `jaxembed demo`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("demo")
