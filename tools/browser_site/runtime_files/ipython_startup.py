"""IPython runs this file in the learner's namespace when a kernel starts."""


def _set_up_kernel() -> None:
    from IPython.core.getipython import get_ipython
    from pyodide_kernel import stderr_stream, stdout_stream

    from callsheet.course._browser_kernel import install_browser_hooks

    shell = get_ipython()
    assert shell is not None
    shell.Completer.use_jedi = False  # The kernel enables it, but it is not installed.
    install_browser_hooks(shell, [stdout_stream, stderr_stream])


_set_up_kernel()
del _set_up_kernel
