"""Correct programs get no finding, and faulty ones get exactly theirs, with either --via."""

import pytest
from audit_support import audit, found, python
from support import build

CORRECT = {
    "replace": "for _ in range(3): save('new'); rename('new', 'old'); sync('.')",
    "no_syncs_at_all": "write('log'); mkdir('d'); write('d/log')",
    "overwrite": "fsync(write('old'))",
    "directory_first": "fd = write('log'); sync('.'); fsync(fd)",
    "o_sync": """
        write('a', os.O_SYNC); write('b', os.O_DSYNC); rename('a', 'c'); rename('b', 'd')
        sync('.')
    """,
    "rwf_dsync": """
        os.pwritev(os.open('a', os.O_CREAT | 1), [b'x'], 0, os.RWF_DSYNC); rename('a', 'b')
        sync('.')
    """,
    "o_tmpfile": "fsync(fd := unnamed()); give_name(fd, 'a'); sync('.')",
    "link": "save('a'); link('a', 'b'); unlink('a'); sync('.')",
    "exchange": "save('a'); exchange('a', 'old'); sync('.'); unlink('a')",
    "msync": "mapped('a').flush(); rename('a', 'b'); sync('.')",
    "mapping_and_fsync": "mapped('a').close(); sync('a'); rename('a', 'b'); sync('.')",
    "mapping_only_read": """
        mmap.mmap(os.open('old', os.O_RDWR), 0)[0]; rename('old', 'b'); sync('.')
    """,
    "syncfs": "libc.syncfs(fd := write('a')); rename('a', 'b'); fsync(fd); libc.syncfs(fd)",
    "empty_marker": "os.close(os.open('a', os.O_CREAT)); rename('a', 'b'); sync('.')",
    "deleted": """
        save('a'); unlink('a'); write('b'); rename('b', 'c'); unlink('c'); mkdir('d')
        save('d/e'); unlink('d/e'); os.rmdir('d')
    """,
    "deleted_while_open": """
        fd = write('a'); unlink('a'); os.write(fd, b'x'); fsync(fd); os.close(fd)
        mkdir('d'); save('d/f'); sync('d', '.')
    """,
    "deleted_by_another": "in_child(lambda: (write('a'), rename('a', 'b'))); unlink('b')",
    "lock_by_link": "write('mine'); link('mine', 'lock'); unlink('mine'); unlink('lock')",
    "failed_rename": "write('a'); assert fails(rename, 'a', 'missing/b')",
    "tree": """
        mkdir('t'); mkdir('t/u'); save('t/u/f'); sync('t/u', 't'); rename('t', 'd')
        sync('.')
    """,
    "across_directories": "mkdir('d'); sync('.'); save('a'); rename('a', 'd/b'); sync('d')",
    "directory_held_open": """
        mkdir('t'); d = os.open('t', 0); rename('t', 'u'); save('u/f'); fsync(d); sync('.')
    """,
    "file_held_open": """
        mkdir('t'); fd = write('t/f'); fsync(fd); rename('t', 'u'); fsync(fd)
        sync('u', '.')
    """,
    "symbolic_link": """
        mkdir('d'); os.symlink('d', 's'); sync('.'); save('s/f'); sync('d'); mkdir('e')
        os.symlink('e', 't'); save('e/f'); sync('t', '.')
    """,
    "dangling_link": "mkdir('d'); os.symlink('d/f', 's'); sync('.'); save('s'); sync('d')",
    "odd_paths": "mkdir('d/'); save('d/..//d/./f'); sync('d/.', 'd/..')",
    "forks": """
        fd = write('a'); in_child(lambda: fsync(fd)); in_child(lambda: rename('a', 'b'))
        sync('.')
    """,
    "threads": """
        def work(n):
            for _ in range(5): save(f'new{n}'); rename(f'new{n}', f'value{n}'); sync('.')
        for n in range(4): threading.Thread(target=work, args=[n]).start()
    """,
    "python_cache": """
        import sys; os.write(os.open('m.py', os.O_CREAT | 1), b'1'); sys.path[:0] = ['.']
        import m; assert os.listdir('__pycache__')
    """,
}
FAULTY = {
    "renamed_dirty old": [
        "write('a'); rename('a', 'old'); sync('.')",
        "fd = write('a'); rename('a', 'old'); fsync(fd); sync('.')",
        "fsync(fd := write('a')); os.write(fd, b'more'); rename('a', 'old'); sync('.')",
        "libc.sync_file_range(write('a'), ctypes.c_long(), ctypes.c_long(), 7); rename('a', 'old')",
        "write('a'); write('a', os.O_DSYNC); rename('a', 'old'); sync('.')",
        "write('a'); exchange('a', 'old'); sync('.')",
        "for _ in range(3): write('a'); rename('a', 'old')",
    ],
    "renamed_dirty b": ["give_name(unnamed(), 'b'); sync('.')"],
    "renamed_dirty d/u/f": [
        "mkdir('t'); mkdir('t/u'); write('t/u/f'); rename('t', 'd')",
        """
            mkdir('s'); mkdir('s/u'); save('s/u/f'); sync('s/u', 's'); rename('s', 't')
            write('t/u/f'); rename('t', 'd'); sync('.')
        """,
    ],
    "directory_unsynced a": ["save('a')", "sync('.'); write('a', os.O_DSYNC)"],
    "directory_unsynced old": [
        "save('a'); sync('.'); rename('a', 'old')",
        "libc.syncfs(write('a')); rename('a', 'old')",
    ],
    "directory_unsynced d": ["mkdir('d'); save('d/f'); sync('d')"],
    "directory_unsynced d/b": ["mkdir('d'); save('a'); rename('a', 'd/b'); sync('.')"],
}


@pytest.fixture(params=["preload", pytest.param("seccomp", marks=pytest.mark.full)])
def findings(request, scratch):
    (scratch / "old").write_text("old")

    def findings(command, *options):
        report = audit("--via", request.param, *options, "--", *command, cwd=scratch)
        assert report["status"] == 0, report["stderr"]
        assert report["exit"] == bool(report["findings"]) and report["calls"]
        return found(report, scratch)

    return findings


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_program_has_no_finding(findings, name):
    assert findings(python(CORRECT[name])) == []


@pytest.mark.parametrize(
    "code, finding", [(code, finding) for finding, codes in FAULTY.items() for code in codes]
)
def test_a_faulty_program_has_its_finding(findings, code, finding):
    assert findings(python(code)) == [finding]


@pytest.mark.parametrize(
    "fill",
    ["echo 1 >a", "seq 9 >a", "cp old a", "cat old >a", "seq 9 | tee a", "dd if=old of=a"],
)
def test_a_shell_script(findings, fill):
    script = f"{fill}; sync a; mv a good; {fill}; mv a bad; sync ."
    assert findings(["sh", "-ec", script]) == ["renamed_dirty bad"]


def test_a_stream_must_be_flushed_before_its_sync(findings):
    assert findings([build.program("audit/streams")]) == []
    assert findings([build.program("audit/streams"), "late"]) == ["renamed_dirty value"]


def test_a_mapping_must_be_synced(scratch):
    report = audit("--", *python("mapped('a'); rename('a', 'b')"), cwd=scratch)
    assert found(report, scratch) == ["renamed_dirty b"]


@pytest.mark.parametrize(
    "error, reaction, retried",
    [
        ("EIO", "fsync(fd)", True),
        ("ENOSPC", "os.close(fd); sync('old')", True),
        ("EIO", "in_child(lambda: fsync(fd)); fsync(fd)", True),
        ("EIO", "os.pwrite(fd, b'data', 0); fsync(fd)", False),
        ("EIO", "save('a'); rename('a', 'old'); sync('old', '.')", False),
        ("EIO", "pass", False),
        ("EINVAL", "fsync(fd)", False),
    ],
)
def test_what_follows_a_failed_sync(findings, error, reaction, retried):
    command = python(f"assert fails(fsync, fd := write('old')); {reaction}")
    assert findings(command, "-p", f"fail:times=1,errno={error}") == ["sync_retried old"] * retried


def test_a_shell_script_that_retries(findings):
    script = "echo 1 >old; sync old || sync old"
    assert findings(["sh", "-c", script], "-p", "fail:times=1") == ["sync_retried old"]
