"""Embeds a hierarchy, as pure functions: a construction, and gradient steps that refine it."""

from jaxembed.hierarchy.graph import Graph, graph
from jaxembed.hierarchy.model import State, init, step, vectors

__all__ = ["Graph", "State", "graph", "init", "step", "vectors"]
