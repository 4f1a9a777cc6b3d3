"""pip's build backend: scikit-build-core, after bundling the viewer for sdists without Node."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

VIEWER = Path("viewer")


def _install_bundler() -> None:
    subprocess.run(["npm", "ci", "--silent"], cwd=VIEWER, check=True)


def build_sdist(*arguments: Any, **options: Any) -> str:
    if shutil.which("npm") is None:
        sys.exit("An sdist carries the viewer, which npm bundles. Install npm, and try again.")
    if not (VIEWER / "node_modules").exists():
        _install_bundler()
    bundle = ["npm", "run", "--silent", "bundle", "--", "--outfile=dist/viewer.js"]
    subprocess.run(bundle, cwd=VIEWER, check=True)
    return str(build.build_sdist(*arguments, **options))


def build_wheel(*arguments: Any, **options: Any) -> str:
    is_sdist = Path("PKG-INFO").exists()
    if not is_sdist and not (VIEWER / "node_modules").exists() and shutil.which("npm"):
        _install_bundler()
    return str(build.build_wheel(*arguments, **options))
