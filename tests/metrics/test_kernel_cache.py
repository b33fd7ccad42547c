import subprocess
import sys

PIECE = """
from cuescope.scene.kernels import inlined

@inlined
def piece():
    return {}
"""
MIDDLE = """
from cuescope.scene.kernels import inlined
from loops.piece import piece

@inlined
def middle():
    return piece()
"""
WHOLE = """
from cuescope.scene.kernels import kernel
from loops.middle import middle

@kernel
def whole():
    return middle()
"""


def test_a_kernel_is_compiled_again_only_when_a_piece_from_another_file_changes(tmp_path):
    (package := tmp_path / "loops").mkdir()
    (package / "middle.py").write_text(MIDDLE)
    (package / "whole.py").write_text(WHOLE)

    def value_and_cache_hits(number):
        (package / "piece.py").write_text(PIECE.format(number))
        script = "from loops.whole import whole; print(whole(), len(whole.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [value_and_cache_hits(number) for number in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
