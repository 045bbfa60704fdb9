# Installs the package from a wheel and from Git, and runs each away from the checkout.

ensure_uv
ensure_qt_libraries
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
uv build --quiet --wheel --out-dir "$outside"
# uv cannot fetch from a shallow clone, so the last commit gets a repository of its own.
git init --quiet --initial-branch main "$outside/repository"
git archive HEAD | tar -x -C "$outside/repository"
cd "$outside"
git -C repository add .
git -C repository -c user.name=test -c user.email= -c commit.gpgSign=false commit --quiet -m test

for source in "$outside"/*.whl "git+file://$outside/repository"; do
    start_afresh wheel
    uv venv --quiet --clear --no-project --python '>=3.11' environment
    uv pip install --quiet --python environment/bin/python "$source"
    environment/bin/python - <<'PYTHON'
import sys
from pathlib import Path

from viewer.base import resources

for path in resources.ICON, resources.SAMPLE_TRACE, resources.SAMPLE_SNAPSHOT:
    assert path.is_file() and path.is_relative_to(Path(sys.prefix).resolve()), path
PYTHON
    passed "installed from $source, with its resources"
    check_command environment/bin/tracemend
    check_window environment/bin/tracemend
done
rm -rf "$work"
