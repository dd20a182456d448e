"""Other people's recordings, which are kept beside the repository rather than in it."""

import pytest

from tests.support.processes import ROOT

DATA = ROOT.parent / "shared" / "data"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the recorded test data is not beside this checkout")
