import json

from tests.notices import may_warn
from u2gnn_lab.app.cli import main


def test_datasets_says_what_is_ready(capsys):
    assert main(["datasets"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert "ready" in rows["NOISE"] and "download" in rows["COLLAB"] and "PTC_MR" in rows["PTC"]
    main(["datasets", "--json"])
    assert json.loads(capsys.readouterr().out)["datasets"][0]["name"] == "MUTAG"


@may_warn("read as undirected")
def test_describe_with_mapped_columns(tmp_path, capsys):
    path = tmp_path / "e.csv"
    path.write_text("graph,u,v,weight\ng,a,b,1\ng,b,c,2\n")
    assert main(["describe", str(path), "--column=source=w"]) == 2
    assert "'w'" in capsys.readouterr().err
    assert main(["describe", str(path), "--column=source=u", "--column=target=v", "--json"]) == 0
    expected = {"graphs": 1, "classes": 0, "nodes": 3, "edges": 2, "node_labels": 0}
    assert json.loads(capsys.readouterr().out).items() >= expected.items()


def test_describe_as_text(capsys):
    main(["describe", "noise"])
    assert "10,000 (25.00 a graph" in capsys.readouterr().out
