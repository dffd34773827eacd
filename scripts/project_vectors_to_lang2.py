"""The same as `jaxembed project_vectors_to_lang2`."""

from jaxembed.cli import launch

if __name__ == "__main__":
    launch("project_vectors_to_lang2")
