"""What start.py does. Standard library only: it runs before anything is installed."""

import sys
from pathlib import Path

# For `callsheet._i18n`, which also needs only the standard library.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "toolkit"))
