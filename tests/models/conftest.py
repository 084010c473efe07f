"""These tests share their models and inputs with `bench`, which is not an installed package."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))
