import pytest


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def write(content):
        path = tmp_path_factory.getbasetemp() / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
