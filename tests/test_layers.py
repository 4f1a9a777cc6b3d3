import runpy
from pathlib import Path

from helpers import ROOT


def test_the_layering_check_catches_the_recorder_using_the_analysis(tmp_path):
    source = tmp_path / "src" / "record" / "x.cpp"
    source.parent.mkdir(parents=True)
    source.write_text('#include "base/text.hpp"\n#include "diff/diff.hpp"\n#include <fmt/core.h>\n')
    found = runpy.run_path(ROOT / "scripts" / "check_layers.py")["violations"](tmp_path)
    assert [line.split(":")[1] for line in found] == ["2", "3"]


def test_the_layers_of_the_analysis_point_one_way(tmp_path):
    for name, included in {
        "verdict/x.cpp": "match/pairing.hpp",
        "diff/x.cpp": "report/wording.hpp",
        "record/devices/x.cpp": "record/debugger/stop.hpp",
        "diff/y.cpp": "verdict/ruling.hpp",
    }.items():
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / name).write_text(f'#include "{included}"\n')
    found = runpy.run_path(ROOT / "scripts" / "check_layers.py")["violations"](tmp_path)
    assert [Path(line.split(":")[0]).name for line in found] == ["x.cpp"] * 3
