"""What the course needs from Pyodide and its JavaScript host. Most of it works nowhere else."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

IS_PYODIDE = sys.platform == "emscripten"

# The interpreter polls element 0 of its interrupt buffer for a signal number. Another thread could
# write one only to shared memory, which needs cross-origin isolation. A getter needs no thread.
_TIMER_FACTORY_SOURCE = """(intervalMs, signalNumber) => {
  let dueTime = Date.now() + intervalMs;
  return {
    get 0() {
      if (Date.now() < dueTime) return 0;
      dueTime = Date.now() + intervalMs;
      return signalNumber;
    },
    set 0(value) {},
  };
}"""


@contextmanager
def send_periodic_alarms(interval_seconds: float) -> Iterator[None]:
    """Send `SIGALRM` every `interval_seconds` in the `with` block. Pyodide has no `setitimer`."""
    create_timer = import_module("pyodide.code").run_js(_TIMER_FACTORY_SOURCE)
    set_interrupt_buffer = import_module("pyodide_js").setInterruptBuffer
    set_interrupt_buffer(create_timer(interval_seconds * 1000, int(signal.SIGALRM)))
    try:
        yield
    finally:
        set_interrupt_buffer(None)


def create_blob_url(text: str, media_type: str) -> str:
    """Return a URL that serves `text` as `media_type` to this origin, until the kernel stops."""
    js = import_module("js")
    return str(js.URL.createObjectURL(js.Blob.new(js.Array.of(text), type=media_type)))


def get_download_seconds() -> float:
    """Return the total time that imports have spent downloading packages, which is 0 elsewhere."""
    return float(import_module("sitecustomize").download_timer.seconds) if IS_PYODIDE else 0


def is_download_error(error: BaseException) -> bool:
    """Return whether `error` is from an import that could not download its package."""
    return IS_PYODIDE and isinstance(error, import_module("sitecustomize").PackageDownloadError)
