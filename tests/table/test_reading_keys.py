import pickle

import pytest

from regx.table.formats.reading_keys import ReadingKeyNeeded


@pytest.mark.parametrize(
    ("source", "options", "key"),
    [
        (b"town,x\nZ\xfcrich,1\n", {}, "encoding"),
        ("x,y\n1,2\n".encode("utf-16-le"), {}, "encoding"),
        ("x;y;z\n1;2\n3;4;5\n6;7;8\n", {"header": True}, "delimiter"),
        ("x;y\n1.234;1\n2.345;2\n", {}, "decimal"),
    ],
)
def test_an_error_carries_the_key_that_settles_it_even_from_a_worker(read, source, options, key):
    with pytest.raises(ReadingKeyNeeded) as raised:
        read(source, **options)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.key, str(copy)) == (key, str(raised.value))
    assert f"data.{key}" in copy.hint
