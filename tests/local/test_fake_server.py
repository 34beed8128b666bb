from orchestra.cluster.ledger.store import Store
from orchestra.local.launch import PORT_VARIABLE, fake_server_command
from tests.support.cluster import answers, free_port
from tests.support.waiting import wait_for


def test_a_large_value_full_of_line_breaks_goes_in_and_out(site):
    port, value = free_port(), b"x\n" * 8_000_000
    url = f"redis://127.0.0.1:{port}/0"
    site.spawn(*fake_server_command(), env={PORT_VARIABLE: str(port)})
    wait_for(lambda: answers(url), "the stand-in")
    store = Store(url)
    store.redis.set("index", value)
    assert store.redis.get("index") == value
    assert store.warnings() == []
    store.close()
