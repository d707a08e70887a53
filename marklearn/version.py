"""The library's version and place, which any module can import without the public API."""

from pathlib import Path

__version__ = "0.1.0"
LIBRARY = Path(__file__).parent
