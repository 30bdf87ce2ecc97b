"""Run the program of `python3 start.py serve` on loopback."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from starter.commands import COMMANDS


def build_serve_command(directory, port):
    program = COMMANDS["serve"].python_arguments
    return [sys.executable, *program, directory, "--host=127.0.0.1", f"--port={port}"]


@contextmanager
def run_site_server(directory):
    """Serve `directory`, and yield the port. Ctrl+C must then end the server cleanly."""
    command = build_serve_command(directory, 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield int(re.search(r"127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
