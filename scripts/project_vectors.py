"""The same as `jaxembed project_vectors`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("project_vectors")
