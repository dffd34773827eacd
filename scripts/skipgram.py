"""The same as `jaxembed skipgram`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("skipgram")
