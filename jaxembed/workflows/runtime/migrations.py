"""Brings checkpoints of earlier format versions up to the current one.

This describes files that exist, so it repeats their names and defaults and must never follow
changes elsewhere.
"""

from typing import Any

from jaxembed.io.native import Arrays, Stored

_INPUTS_IN_VERSION_1 = {
    "the corpus's length": "the corpus's length",
    "the corpus's checksum": "the corpus's checksum",
    "the checksum of --start_from": "the starting vectors' checksum",
    "the sources' checksum": "the sources' checksum",
}


def upgraded(checkpoint: Stored) -> Stored:
    """Gives the checkpoint as the current version would have written it."""
    if checkpoint.version != 1:
        return checkpoint
    run, arrays = checkpoint.settings["run"], checkpoint.arrays
    options = {flag[2:]: value for flag, value in run.items() if flag.startswith("--")}
    inputs = {new: run[old] for old, new in _INPUTS_IN_VERSION_1.items() if old in run}
    if "losses" in arrays:
        arrays = _named_parameters(arrays)
    else:
        defaults = _skipgram_defaults(options, inputs["the corpus's length"])
        options |= {name: value for name, value in defaults.items() if options[name] is None}
    return checkpoint._replace(settings={"options": options, "inputs": inputs}, arrays=arrays)


def _skipgram_defaults(options: dict[str, Any], tokens: int) -> dict[str, float]:
    """What version 1 meant by leaving these two out."""
    factors, bonus = options["factors"], min(max(options["dimension"] - 20, 0) / 20, 4)
    shift = factors + 2 + (1 - 1 / factors) * bonus if options["geometry"] == "lorentz" else -3.5
    return {"shift": shift, "t": max(500 / tokens, 1e-5)}


def _named_parameters(arrays: Arrays) -> Arrays:
    """Names an autoencoder's arrays, which version 1 numbered."""
    numbered = [arrays[name] for name in sorted(arrays) if name != "losses"]
    sources = range(len(numbered) // 16)
    layers = sorted(f"{kind}_{number}" for kind in ("decoders", "encoders") for number in sources)

    def under(prefix: str) -> list[str]:
        return [f"{prefix}.{layer}.{part}" for layer in layers for part in ("bias", "kernel")]

    adam = ["state.optimizer.count", *under("state.optimizer.mu"), *under("state.optimizer.nu")]
    names = [*under("state.params"), *adam, *under("best")]
    return {"losses": arrays["losses"], **dict(zip(names, numbered, strict=True))}
