# coding: utf-8
"""Set up the course in .venv, and start it. For the commands, run: python3 start.py --help"""

# This file must parse on every Python version, so that an unsupported one prints the message.
import os
import sys

if __name__ == "__main__":
    # The catalogs cannot be read yet, so these two messages carry their own translations.
    is_chinese = "zh" in " ".join(sys.argv[1:] + [os.environ.get("CALLSHEET_LANG", "")]).lower()
    if sys.version_info < (3, 15):
        message = (
            "Callsheet 需要 Python 3.15 或更新的版本，当前是 %d.%d。请从 "
            "https://www.python.org/downloads/ 安装，然后在新窗口中重新运行。"
            if is_chinese
            else "Callsheet needs Python 3.15 or newer, and this is %d.%d. Install it from "
            "https://www.python.org/downloads/ and run this again in a new window."
        )
        sys.exit(message % sys.version_info[:2])
    tools_directory = os.path.join(os.path.dirname(os.path.realpath(__file__)), "tools")
    if not os.path.isdir(tools_directory):
        sys.exit(
            "课程的其余文件不在这里。请先完整解压 ZIP，再到解压出的文件夹里运行。"
            if is_chinese
            else "The rest of the course is missing. Unpack the whole ZIP and run this there."
        )
    sys.path.insert(0, tools_directory)
    from starter.commands import main

    sys.exit(main(sys.argv[1:]))
