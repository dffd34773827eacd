"""Saves an unfinished run now and then, and when it is told to stop, so that it can be resumed."""

import contextlib
import dataclasses
import functools
import json
import logging
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxembed.errors import InputError, named
from jaxembed.io import files, native, outputs
from jaxembed.io.vectors.names import OutputName
from jaxembed.options import Options, RunOptions
from jaxembed.workflows.runtime import cluster, devices, migrations, signals, trees

_log = logging.getLogger(__name__)


_KIND = "checkpoint"


class _Interrupted(BaseException):
    """Abandons the writing of outputs, since a signal leaves time only for a checkpoint."""


def checksum(*arrays: np.ndarray) -> str:
    """Gives a short fingerprint of the arrays' bytes."""
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return f"{total:08x}"


def write(writers: Mapping[files.PathLike, outputs.Writer]) -> None:
    """Writes files from one process. If that fails, all processes do."""
    with cluster.together():
        if cluster.is_writer():
            outputs.write_files(writers)


def _save(path: Path, stored: native.Stored) -> bool:
    """Writes a checkpoint if it can. A full disk is no reason to give up the run."""
    try:
        if cluster.is_writer():
            outputs.write_files({path: native.writer(stored)})
    except InputError as error:
        _log.warning("%s", error)
        return False
    return True


def _how_to_resume() -> str:
    return f"add {named('resume', True)} to go on"


def _path_for(output: OutputName) -> Path:
    own, released = Path(f"{output.vectors()}.resume{native.SUFFIX}"), Path(output.native("resume"))
    # Version 1 left the output's suffix out of the name.
    return released if released.exists() and not own.exists() else own


class Checkpoint:
    """The saved state of one run. A trainer calls the methods in the order that they stand in.

    Args:
        output: What the checkpoint is named after. Without it, nothing is saved.
        run: Whether to resume, and how often to save.
    """

    def __init__(self, output: OutputName | None, run: RunOptions) -> None:
        devices.check_count(run)
        if run.resume and output is None:
            raise InputError(f"{named('resume')} needs an output file to find the checkpoint by")
        self._path = _path_for(output) if output else None
        self._run, self._signals = run, signals.Signals()
        self._begun = self._trained = False
        self._kept: bool | None = None  # What `_keep` gave for the finished run.
        self._saved = self._read(self._path) if self._path else None

    def options[Kind: Options](self, options: Kind) -> Kind:
        """Fills the options that were left out with the checkpoint's, and refuses any that differ.

        So a run resumes as it was made, whatever defaults and options came later.
        """
        if not (self._path and self._saved):
            return options
        with native.interpreting(self._path):
            former = {f.name: f.metadata["formerly"] for f in dataclasses.fields(options)}
            saved = dict(self._saved.settings["options"])
        if saved.keys() - former.keys():
            raise InputError(f"{self._path}: is another command's or a newer version's")
        with native.interpreting(self._path):
            made = type(options)(**former | saved)
        chosen = {n: getattr(options, n) for n in options.chosen if n not in options.UNSAVED}
        # What the run inferred may now need stating. The inputs' checksums verify the statement.
        stated = (n for n in options.INFERRED if n in chosen and getattr(made, n) is None)
        made = made.replace(**{name: chosen[name] for name in stated})
        self._refuse_differences(
            (named(name), getattr(made, name), value)
            for name, value in chosen.items()
            if value is not None
        )
        return made.replace(**{name: getattr(options, name) for name in options.UNSAVED})

    def check_paths(self, written: Iterable[files.PathLike | None], read: Iterable[object]) -> None:
        """Refuses, before any work, missing inputs and outputs that could not be written."""
        own = filter(None, [*written, self._path]) if cluster.is_writer() else ()
        outputs.check_paths(own, read)

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        """Surrounds training and writing, so that neither a signal nor a failed write loses a run.

        The checkpoint is deleted once they have both succeeded.
        """
        if not self._path:
            with cluster.noticing_loss():
                yield
            return
        # The handlers stay during the rescue, so that a repeated SIGHUP cannot abort it.
        with self._signals.catching(self._interrupt):
            try:
                with cluster.noticing_loss():
                    yield
                    self._trained = False
            except (Exception, _Interrupted) as error:
                is_trained, self._trained = self._trained, False
                if is_trained and not isinstance(error, cluster.LostPeerError):
                    self._rescue(self._path)
                if not isinstance(error, _Interrupted):
                    raise
                self._signals.deliver(self._signals.caught)
                raise InputError("the run was stopped before its outputs were written") from None
        if cluster.is_writer():
            self._path.unlink(missing_ok=True)
        if self._signals.caught:
            self._signals.deliver(self._signals.caught)

    def saved_setting(self, name: str) -> Any:
        """Gives what `begin` was passed under this name, or None unless a run is resumed."""
        return self._saved and self._saved.settings.get(name)

    def begin(
        self,
        options: Options,
        inputs: Callable[[], dict[str, Any]],
        state: Callable[[], Any],
        **settings: Any,
    ) -> Any:
        """Describes the run, and gives the state to resume from, or None.

        Args:
            options: The run's options, with any defaults that depend on the data filled in.
            inputs: Gives sizes and checksums by which the run's data is recognised.
            state: Gives the run's state at that moment, as a tree of arrays on the host. It may be
                a collective operation: all processes call it at the same points.
            **settings: Anything else to store, for `saved_setting`.
        """
        values = {n: getattr(options, n) for n in options.names() if n not in options.UNSAVED}
        # Checksums take a pass over the data, which a short run never needs.
        self._settings = functools.cache(
            lambda: {"options": values, "inputs": inputs(), **settings}
        )
        self._state, self._saved_at = state, time.monotonic()
        if not cluster.has_peers():  # Several could not save until all have compiled.
            self._postpone_signals()
        with cluster.together():
            self._check_inputs()
        if cluster.has_peers():
            saved = self._saved and {n: checksum(a) for n, a in self._saved.arrays.items()}
            text = json.dumps([self._settings(), bool(self._path), saved], sort_keys=True)
            if len(set(cluster.gather(zlib.crc32(text.encode())))) > 1:
                raise InputError(
                    "the processes differ in their input, settings or checkpoint; give all the "
                    "same settings and copies of the same files"
                )
        return self._restored()  # All have the same checkpoint by now, or none.

    def offer(self) -> None:
        """Saves the run if it is time to, or if a signal came, which is then delivered."""
        if not self._path:
            return
        due = time.monotonic() >= self._saved_at + self._run.save_every
        # One collective carries both requests.
        stop_signal, is_due = divmod(max(cluster.gather(2 * self._signals.caught + due)), 2)
        self._postpone_signals()
        if stop_signal:
            self._rescue(self._path)
            cluster.gather(0)  # No process leaves before the file is written.
            self._signals.deliver(stop_signal)
        elif is_due:
            _save(self._path, self._stored())
            self._saved_at = time.monotonic()

    def trained(self) -> None:
        """Says that only the outputs remain to be made. From here on, a failure saves the run."""
        if self._path and cluster.has_peers():
            # Saved now, since a process that later fails or is stopped cannot count on the others.
            self._kept = self._keep(self._path)
            stop = max(cluster.gather(self._signals.caught))
            self._signals.caught = self._signals.caught or stop
            signals.saving_first.clear()
        self._trained = True
        if self._signals.caught:
            self._interrupt()

    def _postpone_signals(self) -> None:
        if self._path:
            self._begun = True
            signals.saving_first.set()

    def _interrupt(self) -> None:
        if not self._begun:  # There is nothing to save.
            self._signals.deliver(self._signals.caught)
        if self._trained:
            raise _Interrupted

    def _stored(self) -> native.Stored:
        """Gives the run as it is now. All processes must call this together."""
        return native.Stored(_KIND, self._settings(), trees.to_arrays(self._state()))

    def _keep(self, path: Path) -> bool:
        """Saves the run at `path` and gives True, or else on the temporary disk and says where."""
        if _save(path, stored := self._stored()):
            return True
        if _save(spare := Path(tempfile.mkdtemp(prefix="jaxembed-"), path.name), stored):
            _log.warning(f"saved the run in {spare}; move that to {path}, and {_how_to_resume()}")
        return False

    def _rescue(self, path: Path) -> None:
        """Saves a run that is about to end, unless that is done, and says where."""
        if self._keep(path) if self._kept is None else self._kept:
            _log.warning(f"saved the run in {path}; {_how_to_resume()}")

    def _read(self, path: Path) -> native.Stored | None:
        if not path.exists():
            if self._run.resume:
                _log.info("there is no %s, so the run starts from the beginning", path)
            return None
        if not self._run.resume:
            advice = f"add {named('resume', True)}, or delete it"
            raise InputError(f"{path}: holds an unfinished run; {advice}")
        stored = native.read(path, _KIND)
        with native.interpreting(path):
            return migrations.upgraded(stored)

    def _check_inputs(self) -> None:
        if not (self._path and self._saved):
            return
        with native.interpreting(self._path):
            saved = dict(self._saved.settings["inputs"])
        inputs = self._settings()["inputs"].items()
        self._refuse_differences((name, saved.get(name), value) for name, value in inputs)

    def _restored(self) -> Any:
        if not (self._path and self._saved):
            return None
        like = self._state()
        with native.interpreting(self._path):
            restored = trees.from_arrays(self._saved.arrays, like)
        self._saved = None  # Lets go of the mapped file, which is about to be replaced.
        _log.info("resuming from %s, with the settings that it was made with", self._path)
        return restored

    def _refuse_differences(self, changes: Iterable[tuple[str, object, object]]) -> None:
        if found := [
            f"{name} was {old} and is now {new}" for name, old, new in changes if old != new
        ]:
            advice = "restore that, or delete the file to start afresh"
            raise InputError(f"{self._path}: is another run's: {', '.join(found)}; {advice}")
