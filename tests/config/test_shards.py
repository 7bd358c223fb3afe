from undrift.config.shards import is_first


def test_the_first_shard_however_it_is_written():
    assert all(map(is_first, (None, "1/4", " 1 / 4", "01/12")))
    assert not any(map(is_first, ("2/4", "11/12")))
