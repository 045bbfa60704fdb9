"""Folders, archives and standard input."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

import viewer
from tests.support import SNAPSHOT, document, launch, strict, tar_of, zip_of
from viewer.core.discovery import paths_from

TRACE = document(launch(1, 10, 20))
MACOS = {"__MACOSX/job/._rank0.json": b"\0\5\26\7", "job/.DS_Store": b"\0\0\0\1Bud1"}
each_archive = pytest.mark.parametrize("pack", [zip_of, tar_of, lambda f: gzip.compress(tar_of(f))])


def names(result, root):
    return [Path(file["path"]).relative_to(root).as_posix() for file in result.files]


def tree(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@each_archive
def test_an_archived_job_keeps_its_relative_paths(pack, write, run, tmp_path):
    files = {"job/a/rank0.json": TRACE, "job/b/rank1.json.gz": gzip.compress(TRACE)}
    path = write(pack(files | MACOS), "in/job.bin")
    result = run("check", path, "--json")
    assert (result.status, result.err, names(result, path)) == (0, "", list(files))
    assert run("fix", path).status == 0
    assert tree(tmp_path / "in") == ["fixed/a/rank0.json", "fixed/b/rank1.json.gz", "job.bin"]
    assert run("merge", path, "-o", path, "--force").status == 2


@each_archive
def test_the_one_trace_of_an_archive_opens_as_a_file(pack, write):
    path = write(pack({"README": b"hello", "x/snap.pickle": SNAPSHOT.read_bytes()}), "bug.zip")
    with viewer.open(path) as opened:
        assert (opened.path, opened.kind) == (path, "snapshot")
    assert opened.save() == path.with_name("bug.fixed.pickle")


@each_archive
def test_member_names_lead_nowhere(pack, write, run, tmp_path):
    hostile = [
        "../../up.json",
        f"{tmp_path}/absolute.json",
        "C:\\x\\..\\..\\drive.json",
        "a/../b.json",
    ]
    path = write(pack(dict.fromkeys(hostile, TRACE)), "deep/in/job.zip")
    assert run("fix", path, "-o", tmp_path / "deep/in/out").status == 0
    assert len(tree(tmp_path)) - 1 == len(tree(tmp_path / "deep/in/out")) == 4


@each_archive
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_the_size_limit_counts_all_members(pack, wrap, write, run):
    path = write(pack({f"r{n}.json": wrap(TRACE + b" " * 400_000) for n in range(3)}))
    assert "over the limit" in run("check", path, "--max-size", "0.001").err
    assert run("check", path, "--max-size", "0.0013").status == 0


@pytest.mark.parametrize("keep", [1024, 1024 + 100, 1024 + 512 + 300])
def test_a_cut_tar_is_never_all_clear(keep, write, run):
    result = run(
        "check", write(tar_of({f"r{n}.json": TRACE[:500].ljust(512) for n in range(3)})[:keep])
    )
    assert (result.status, "archive is cut off" in result.err) == (2, True)


def test_a_damaged_member_of_a_zip_is_never_all_clear(write, run):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("r0.json", TRACE)
    result = run("check", write(packed.getvalue().replace(b"gemm", b"gimm")))
    assert (result.status, "cut off or damaged" in result.err) == (2, True)


def test_a_tar_in_a_zip_and_a_link_in_a_tar(write, run):
    packed = io.BytesIO(tar_of({"r0.json": TRACE, "r1.json": TRACE}))
    with tarfile.open(fileobj=packed, mode="a") as archive:
        link = tarfile.TarInfo("r2.json")
        link.type, link.linkname = tarfile.SYMTYPE, str(write(TRACE))
        archive.addfile(link)
    assert len(run("check", write(zip_of({"job.tar": packed.getvalue()})), "--json").files) == 2


def test_an_archive_without_a_trace_says_so(write, run):
    assert "holds no trace" in run("check", write(zip_of({"a.npy": b"\x93NUMPY"}))).err


def test_subfolders_count_only_where_there_is_no_trace(write, run, tmp_path):
    for name in ("alpha/t.json", "beta/deeper/t.json", "alpha/old/t.json", "fixed/t.json"):
        write(TRACE, f"job/{name}")
    write(b'{"lr": 1}', "job/config.json")
    write(b"text", "job/logs/out.txt")
    write(zip_of({"m/data.pkl": b"", "m/version": b"3"}), "job/model.pt")
    (tmp_path / "job" / "logs" / "loop").symlink_to(tmp_path / "job")
    result = run("check", tmp_path / "job", "--json")
    assert (result.status, names(result, tmp_path / "job")) == (
        0,
        ["alpha/t.json", "beta/deeper/t.json"],
    )


@pytest.mark.parametrize(
    ("alive", "dead"),
    [
        ("rank0.json", "rank11.json"),
        ("rank0.json.gz", "rank1.json.tmp"),
        ("alpha/trace.json", "beta/trace.json"),
        ("rank0/trace.json", "rank1/"),
    ],
)
def test_a_dead_rank_fails_the_job(alive, dead, write, run, tmp_path):
    write(TRACE, f"job/{alive}")
    if dead.endswith("/"):
        (tmp_path / "job" / dead).mkdir()
    else:
        write(b"", f"job/{dead}")
    result = run("check", tmp_path / "job", "--json")
    assert (result.status, [bool(file["error"]) for file in result.files]) == (2, [False, True])


@pytest.mark.parametrize("data", [TRACE, zip_of({"t.json": TRACE})], ids=["plain", "zip"])
def test_standard_input_can_be_fixed(data, run, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert run("fix", "-").status == 0
    assert len(strict(tmp_path / "stdin.fixed.json")["traceEvents"]) == 4


def test_wildcards_are_expanded_where_the_shell_does_not(write, tmp_path):
    paths = [write(TRACE, f"[a]/rank{n}.json") for n in (2, 10)]
    given = [f"{tmp_path}/[a]/rank*.json", "none*.json"]
    assert paths_from(given, expand=True) == [*paths, Path("none*.json")]
    assert paths_from(given, expand=False) == list(map(Path, given))
