"""The folder in which `memo` keeps its results."""

import os
import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from django.core.cache.backends.filebased import FileBasedCache


class Results(FileBasedCache):
    """When full, drops what was read longest ago. Django's own drops any, and so the dearest as well."""

    # Django's stubs lack these.
    _key_to_file: Any
    _list_cache_files: Any
    _delete: Any

    def get(self, key: str, default: Any = None, version: int | None = None) -> Any:
        with suppress(OSError):
            os.utime(self._key_to_file(key, version))
        return super().get(key, default, version)

    def _write_content(self, file: BinaryIO, timeout: float | None, value: object) -> None:
        # Django's own level of compression would take a tenth of a large report's time.
        pickle.dump(self.get_backend_timeout(timeout), file, self.pickle_protocol)
        file.write(zlib.compress(pickle.dumps(value, self.pickle_protocol), zlib.Z_BEST_SPEED))

    def _cull(self) -> None:
        if len(paths := self._list_cache_files()) >= self._max_entries:
            for path in sorted(paths, key=_last_read)[: len(paths) // self._cull_frequency]:
                self._delete(path)


def _last_read(path: str) -> float:
    # Another process may be culling too.
    with suppress(OSError):
        return Path(path).stat().st_mtime
    return 0
