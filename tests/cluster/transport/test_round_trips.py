import gevent
import pytest
import redis

from orchestra.cluster.ledger.store import plain_errors
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import ClusterError
from workers.convoy import Convoy


def test_slots_share_a_round_trip_and_each_gets_its_own_reply_or_refusal(cluster):
    sizes = []
    convoy = Convoy(lambda commands: sizes.append(len(commands)) or cluster.store.exchange(commands))
    commands = [("ECHO", number) if number != 3 else ("NO-SUCH-COMMAND",) for number in range(6)]
    slots = gevent.joinall([gevent.spawn(convoy.exchange, [command]) for command in commands], raise_error=True)
    replies = [slot.value[0] for slot in slots]

    assert sizes == [6]
    assert isinstance(replies.pop(3), redis.ResponseError)
    assert replies == [b"0", b"1", b"2", b"4", b"5"]


def test_a_failed_round_trip_does_not_stop_the_next(cluster):
    convoy = Convoy(cluster.store.exchange)
    with pytest.raises((redis.DataError, TypeError)):
        convoy.exchange([("ECHO", None)])
    assert convoy.exchange([("ECHO", "again")]) == [b"again"]


def test_a_script_that_redis_has_forgotten_is_sent_again(cluster):
    before = ClusterView.read(cluster.store)
    cluster.redis.script_flush()
    assert ClusterView.read(cluster.store).now >= before.now


def test_an_argument_that_is_not_unicode_is_a_plain_error(cluster):
    with pytest.raises(ClusterError, match="surrogate"), plain_errors():
        ClusterView.read(cluster.store, ["caf\udce9"])
