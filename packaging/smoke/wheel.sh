# Installs the package from a wheel and from Git, and runs each away from the checkout.

ensure_uv
ensure_qt_libraries
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
uv build --quiet --wheel --out-dir "$outside"
cd "$outside"

for source in "$outside"/*.whl "git+file://$root"; do
    start_afresh wheel
    uv venv --quiet --clear --no-project --python '>=3.11' environment
    uv pip install --quiet --python environment/bin/python "$source"
    environment/bin/python - <<'PYTHON'
import sys
from pathlib import Path

from viewer.ui import resources

for path in resources.ICON, resources.SAMPLE_TRACE, resources.SAMPLE_SNAPSHOT:
    assert path.is_file() and path.is_relative_to(Path(sys.prefix).resolve()), path
PYTHON
    passed "installed from $source, with its resources"
    check_command environment/bin/tracemend
    check_window environment/bin/tracemend
done
rm -rf "$work"
