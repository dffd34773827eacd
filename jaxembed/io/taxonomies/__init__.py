"""Reads hierarchies: tables of pairs, paths, triples, and ontology formats."""
