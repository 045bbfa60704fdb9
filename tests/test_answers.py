"""Folders of inputs with the right answers. `released` has what each release saved and printed."""

from tests.answers import cases_of, follow


@cases_of("released/299db00")
def test_what_release_299db00_stored_and_printed(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)


@cases_of("answers/files")
def test_files_as_people_have_them(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)


@cases_of("answers/meaning")
def test_what_a_trace_means(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)


@cases_of("answers/explain")
def test_why_a_step_is_slow(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)


@cases_of("answers/compare")
def test_what_changed(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)


@cases_of("answers/memory")
def test_what_holds_memory(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)


@cases_of("answers/sharing")
def test_what_a_shared_copy_keeps(folder, steps, run, tmp_path, monkeypatch):
    follow(folder, steps, run, tmp_path, monkeypatch)
