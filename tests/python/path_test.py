"""The package works, whole, from each place that the manual says to put on Python's path.

$PACKAGE_FROM is that place, a folder or the archive of //:dist; BUILD has a target for each.
"""

import os
import tarfile
from pathlib import Path

from tests.python import changed_jax

SCRIPT = """
import numpy as np, pytest, tessera
from tests.python import stage

with tessera.target("tpu_v5e"):
    function, arguments = stage.build(waits=False)
    with pytest.raises(tessera.VerificationError, match="race on tile") as raised:
        tessera.verify(function, *arguments)
    function, (x,) = stage.build()
    np.testing.assert_array_equal(tessera.simulate(function, x), (x + np.arange(128)) * 2)
print(tessera.__file__, raised.value.report["findings"][0]["locations"][0]["file"], sep="\\n")
"""


def test_a_race_is_found_and_a_kernel_simulated(monkeypatch, tmp_path):
    folder = Path(os.environ.get("PACKAGE_FROM", "src/pallas")).absolute()
    if folder.is_file():
        with tarfile.open(folder) as archive:
            wanted = [member for member in archive if "python" in Path(member.name).parts[:2]]
            archive.extractall(tmp_path, wanted, filter="data")
        (folder,) = (path.parent for path in tmp_path.glob("**/python/tessera"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), os.getcwd()]))
    package, reported = changed_jax.python(SCRIPT)[0].splitlines()
    assert (package, reported) == (str(folder / "tessera/__init__.py"), "tests/python/stage.py")
    assert (folder / "tessera/py.typed").is_file()
