"""Files that an agent first loads as it runs are part of the candidate."""

from spangate_evals.shadow.revisions import Revisions


def test_each_state_of_the_files_is_a_candidate_that_can_be_gone_back_to(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANGATE_SHADOW_DIR", str(tmp_path))
    prompt = tmp_path / "prompt.md"

    def start(text):
        prompt.write_text(text)
        revisions = Revisions("code")
        revisions.note([str(prompt)])
        return revisions.current

    first, again, changed, resumed, back = map(start, "AABBA")
    assert first == again == back == "code" != changed == resumed
