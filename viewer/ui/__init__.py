"""The window. This is the only package that imports Qt or pyqtgraph."""

import os

os.environ["PYQTGRAPH_QT_LIB"] = "PySide6"  # even if another binding is installed
