"""The ways in which a release leaves the repository."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import shim
from support.build import ROOT

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]


@pytest.fixture(scope="session")
def workshop():
    """A directory outside the checkout that a server's user can enter."""
    path = Path(tempfile.mkdtemp(prefix="syncshim-release-")).resolve()
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def repository(workshop):
    """The URL of a repository that has the working tree as its one commit."""
    origin = workshop / "origin.git"
    shim.bare(["git", "init", "--quiet", "--bare", origin])
    git = [*GIT, f"--git-dir={origin}", f"--work-tree={ROOT}"]
    shim.bare([*git, "add", "--all"], cwd=ROOT)
    shim.bare([*git, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "-m", "Release"])
    return origin.as_uri()


@pytest.fixture(scope="session")
def archive(repository, workshop):
    clone = workshop / "clone"
    shim.bare(["git", "clone", "--quiet", repository, clone])
    shim.bare(["meson", "setup", "build"], cwd=clone)
    shim.bare(["meson", "dist", "-C", "build", "--no-tests"], cwd=clone)
    (path,) = clone.glob("build/meson-dist/*.tar.xz")
    return path


@pytest.fixture(scope="session")
def package(archive, workshop):
    """The Debian package, built from the archive, whose sources are then removed."""
    place = workshop / "debian"
    place.mkdir()
    shim.bare(["tar", "-xf", archive], cwd=place)
    (source,) = place.iterdir()
    env = {"PATH": os.defpath, "DEB_BUILD_OPTIONS": "noautodbgsym"}
    shim.bare(["dpkg-buildpackage", "-b", "--no-sign"], cwd=source, env=env, timeout=900)
    shutil.rmtree(source)
    (path,) = place.glob("*.deb")
    return path
