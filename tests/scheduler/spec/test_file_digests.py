import hashlib
import os
from unittest.mock import patch

from evalmill_scheduler.spec.file_digests import sha256_of


def test_a_large_file_is_hashed_again_only_once_it_has_changed(tmp_path):
    (path := tmp_path / "large").write_bytes(first := bytes(16 << 20))
    with patch.object(hashlib, "file_digest", wraps=hashlib.file_digest) as hashing:
        assert sha256_of(path) == sha256_of(path) == hashlib.sha256(first).hexdigest()
    assert hashing.call_count == 1

    before = path.stat()
    path.write_bytes(second := b"1" + first[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sha256_of(path) == hashlib.sha256(second).hexdigest()
