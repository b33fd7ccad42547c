from support.command import harness
from support.leaks import SECRETS, leaky_model
from support.studies import Lab


def test_no_secret_is_stored_or_shown_and_the_lock_says_what_to_give(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRETS["variable"])
    entry = {"name": "mine", "folder": str(leaky_model(tmp_path / "leaky")), "options": {"api_key": SECRETS["option"]}}
    lab = Lab(tmp_path / "lab", models=["inflate", entry], objects=[{"procedural": 2}])
    shown = lab.run(status=1) + harness("report", lab.out).stdout + lab.results.write_csv()
    assert "refused {'api_key': '<secret>'" in lab.results.write_csv()
    assert (lab.out / "report" / "index.html").exists()
    stored = {path: path.read_bytes() for top in (lab.out, lab.cache) for path in top.rglob("*") if path.is_file()}
    stored["output"] = shown.encode()
    assert not [(path, name) for path in stored for name in SECRETS if SECRETS[name].encode() in stored[path]]

    repeat = ["run", lab.out / "study.lock.yaml", "--dry-run"]
    assert "CUESCOPE_SECRET_API_KEY" in lab.command(*repeat, status=2)
    monkeypatch.setenv("CUESCOPE_SECRET_API_KEY", SECRETS["option"])
    lab.command(*repeat)
