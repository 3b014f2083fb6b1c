import hashlib
import re
import shlex
import shutil
from pathlib import Path

from matplotlib import pyplot

from fantom_cli import load_result
from fantom_cli.cli import main
from fantom_cli.data import skab

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_runs_on_a_simulated_stand_in(skab_file, tmp_path, monkeypatch, capsys):
    """The stand-in lies in the cache under its own hash, so nothing is downloaded."""
    digits = hashlib.sha256(skab_file.read_bytes()).hexdigest()
    shutil.copy(skab_file, tmp_path / f"skab-valve2_0-{digits[:12]}.csv")
    monkeypatch.setitem(skab.SHA256, "valve2_0", digits)
    monkeypatch.setenv("FANTOM_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, {})
        else:
            program, *arguments = shlex.split(code.replace("\\\n", " "))
            assert (program, main(arguments)) == ("fantom-run", 0)
    pyplot.close("all")
    printed = capsys.readouterr().out
    assert re.search(
        "At 16:05:.. the mechanism of Volume Flow RateRMS changed: its level fell", printed
    )
    assert re.search("lasts from 16:0[56]:.. to 16:12:.., with Volume Flow RateRMS most", printed)

    assert load_result("fault").segments["regime"].tolist() == [0, 1, 0]
    flow = load_result("open").tables["counterfactual"]["Volume Flow RateRMS"]
    assert abs(flow[560:950].mean() - 32) < 0.3
    ahead = load_result("ahead").tables["forecast"]["Volume Flow RateRMS"]
    assert len(ahead) == 20 and abs(ahead.mean() - 32) < 0.3
    assert "what-ifs about every variable can be trusted 20 rows ahead" in printed
    assert "How many regimes" in Path("fault/report.html").read_text("utf-8")
    for name in ("figures/timeline.pdf", "figures/change_0_1.png", "graphs/regime_1.graphml"):
        assert (tmp_path / "fault" / name).stat().st_size
