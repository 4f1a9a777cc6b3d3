import runpy

from helpers import ROOT


def test_the_layering_check_catches_the_recorder_using_the_analysis(tmp_path):
    source = tmp_path / "src" / "record" / "x.cpp"
    source.parent.mkdir(parents=True)
    source.write_text('#include "base/text.hpp"\n#include "diff/diff.hpp"\n#include <fmt/core.h>\n')
    found = runpy.run_path(ROOT / "scripts" / "check_layers.py")["violations"](tmp_path)
    assert [line.split(":")[1] for line in found] == ["2", "3"]
