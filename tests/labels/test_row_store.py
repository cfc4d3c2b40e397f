import stat
import subprocess
import sys
from contextlib import closing

import numpy as np
from msgspec import msgpack

from stream_nb.labels.join.row_store import Chunk, RowStore

REPLICA = """
import sys
from stream_nb.labels.join.row_store import Chunk, RowStore
store = RowStore(sys.argv[1])
store.add([Chunk(0, 1, 0, 0)], [b"row"])
store.rollback()
print("open", flush=True)
sys.stdin.read()
"""


def replica(folder):
    command = [sys.executable, "-c", REPLICA, folder]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"open\n"
    return process


def test_the_rows_are_in_a_private_named_file_until_it_is_closed(tmp_path):
    with closing(RowStore(tmp_path)) as store:
        store.add([Chunk(0, 1, 7, 0)], [msgpack.encode([bytes(100_000)])])
        store.commit()
        [file] = tmp_path.iterdir()
        assert file.stat().st_size > 100_000
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        schemas, rows = store.rows(np.array([0]))
        assert (schemas.tolist(), rows.data.tobytes()) == ([7], bytes(100_000))
    assert list(tmp_path.iterdir()) == []


def test_a_start_removes_the_files_of_killed_replicas_and_no_others(tmp_path):
    folder = tmp_path / "100% odd? #1"
    with replica(folder):
        [live] = folder.iterdir()
        with replica(folder) as killed:
            killed.kill()
        [left] = set(folder.iterdir()) - {live}
        left.with_stem(f"{left.stem}-torn").write_bytes(left.read_bytes()[:5_000])
        (starting := left.with_stem(f"{left.stem}-new")).touch()
        (other := folder / "stream-nb-notes.sqlite").write_text("the user's")
        RowStore(folder).close()
        assert set(folder.iterdir()) == {live, starting, other}
    assert not live.exists()
