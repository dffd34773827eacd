"""Rewrites the commands' part of docs/reference.md from their flags."""

from pathlib import Path

from jaxembed.cli import COMMANDS, usage

if __name__ == "__main__":
    page = Path(__file__).parents[1] / "docs" / "reference.md"
    prose = page.read_text().split("\n### ")[0]
    page.write_text(
        prose + "".join(f"\n### {name}\n\n```text\n{usage(name)}\n```\n" for name in COMMANDS)
    )
