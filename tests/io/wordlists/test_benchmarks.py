import functools
import hashlib
import http.server
import threading

import pytest

from jaxembed import Embeddings, InputError, evaluate_similarity
from jaxembed.io.wordlists import benchmarks

RATINGS = b"a b 3\na c 2\nb c 2.5\n"
TABLE = Embeddings(list("abc"), [[1, 0], [2, 1], [0, 1]])


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a local server offers as `ws353`."""
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/ratings"
        source = benchmarks.Published(url, hashlib.sha256(RATINGS).hexdigest())
        monkeypatch.setitem(benchmarks.SIMILARITY, "ws353", source)
        monkeypatch.setenv("JAXEMBED_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield tmp_path / "site" / "ratings"
        server.shutdown()


def test_a_named_benchmark_is_downloaded_once_and_a_local_file_wins(served, write):
    served.write_bytes(RATINGS)
    first = evaluate_similarity(TABLE, "WS-353")
    assert first.scores[0][:2] == ("ws353", 1)
    served.unlink()
    assert evaluate_similarity(TABLE, "ws353") == first
    write("a b 1\na c 2\n", "ws353")
    assert evaluate_similarity(TABLE, "ws353").mean == -1


@pytest.mark.parametrize(("content", "cause"), [(b"a b 1\n", "checksum is wrong"), (None, "404")])
def test_a_failed_download_says_why_and_is_not_kept(served, tmp_path, content, cause):
    if content:
        served.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        evaluate_similarity(TABLE, "ws353")
    assert not any(path.is_file() for path in tmp_path.glob("cache/**/*"))


def test_a_download_leaves_a_users_file_of_the_same_name(served, tmp_path, write):
    served.write_bytes(RATINGS)
    (tmp_path / "cache").mkdir()
    user_file = write("a b 1\na c 2\n", "cache/ws353")
    assert evaluate_similarity(TABLE, "ws353").scores[0][:2] == ("ws353", 1)
    assert user_file.read_text() == "a b 1\na c 2\n"


def test_an_earlier_releases_download_is_reused(served, tmp_path, write):
    (tmp_path / "cache").mkdir()
    write(RATINGS, "cache/ws353")
    assert evaluate_similarity(TABLE, "ws353").mean == 1


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="ws353, simlex999, men"):
        evaluate_similarity(TABLE, "ws535")
