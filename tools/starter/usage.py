"""The text of `python3 start.py --help`."""

from callsheet._i18n import N_, _

_LEARNER_COMMANDS = {
    "[--no-browser] [--port N]": N_("open the course in JupyterLab"),
    "--lang zh": N_("use Chinese (简体中文); it works with any command"),
    "--reset exercises/03": N_("restore one notebook, keeping a backup"),
    "progress [--export FILE]": N_("show your progress, or write a file to hand in"),
    "review": N_("open the review form; installs no Jupyter"),
    "ready": N_("test that this computer can run a lesson"),
    "test [PYTEST ARGUMENTS]": N_("run every test and notebook"),
}
_HOST_COMMANDS = {
    "progress PATH...": N_("show a class's progress; also --csv, --html FILE"),
    "check PATH...": N_("run exercise notebooks again, and grade them"),
    "kit DIR [--no-solutions]": N_("build a USB kit that needs no network; also --site"),
    "site [DIR]": N_("build the site: pages, browser course and review"),
    "serve [DIR] [--port N]": N_("serve that site to a room"),
    "learners NAME...": N_("make accounts on a server, and print passwords"),
    "hub": N_("serve the course to those accounts"),
    "lint": N_("check style, types and imports"),
    "translate [CATALOG...]": N_("update the Chinese edition; list what it lacks"),
    "lock [--upgrade]": N_("rewrite requirements.lock from pyproject.toml"),
}


def format_usage() -> str:
    width = max(map(len, _LEARNER_COMMANDS | _HOST_COMMANDS))

    def format_commands(commands: dict[str, str]) -> str:
        lines = (f"  python3 start.py {key:{width}}   {_(text)}" for key, text in commands.items())
        return "\n".join(lines)

    paragraphs = [
        _("Set up the course in .venv, and start it. On Windows, type py in place of python3."),
        format_commands(_LEARNER_COMMANDS),
        _("For workshop hosts and contributors:"),
        format_commands(_HOST_COMMANDS),
    ]
    return "\n\n".join(paragraphs)
