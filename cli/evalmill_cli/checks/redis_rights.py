"""What a cluster asks of Redis, and which of it a server refuses to its user.

Redis checks a command's rights when a transaction queues it. So the commands are queued and then
discarded, and nothing is read or written.
"""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from redis.exceptions import NoPermissionError, ResponseError

from evalmill_scheduler.protocol.broker import Broker

# Ours, our scripts' and Celery's. A test runs a cluster as a user who may run only these.
COMMANDS = (
    *("PING", "INFO", "TIME", "SCAN 0", "SCRIPT LOAD x", "EVALSHA x 1 {key}"),
    *("GET {key}", "SET {key} x", "DEL {key}", "UNLINK {key}", "EXISTS {key}"),
    *("EXPIRE {key} 1", "PEXPIRE {key} 1"),
    *("HGET {key} x", "HMGET {key} x", "HGETALL {key}", "HSET {key} x x", "HDEL {key} x"),
    *("XADD {key} * x x", "XREAD STREAMS {key} 0", "XDEL {key} 1"),
    *("LPUSH {key} x", "BRPOP {key} 1", "LLEN {key}"),
    *("SADD {binding} x", "SADD {permanent} x", "SMEMBERS {binding}"),
    *("PUBLISH {channel} x", "SUBSCRIBE {channel}"),
)
# What --celery-monitoring adds. Celery names these keys and channels, outside any namespace.
MONITORING = (
    *("LPUSH {any_key} x", "SREM {binding} x", "ZADD {binding} 1 x"),
    *("ZRANGEBYSCORE {binding} 0 0", "ZREM {binding} x", "SCRIPT EXISTS x"),
    *("PUBLISH {any_channel} x", "PSUBSCRIBE {any_channel}", "PUNSUBSCRIBE"),
)


@dataclass
class Refusals:
    """`rules` are those that the user's ACL lacks, and `unknown` the commands that are disabled."""

    rules: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)

    def note(self, error: ResponseError, command: str, rule: str = "") -> None:
        """`rule` grants the command's key or channel. An error of another kind is raised."""
        if isinstance(error, NoPermissionError) or command_rule(error):
            self.rules.add(command_rule(error) or rule or f"+{command.lower()}")
        elif str(error).startswith("unknown command"):
            self.unknown.add(command)
        else:
            raise error


def command_rule(error: ResponseError) -> str | None:
    """The ACL rule that allows the command, if it is the command that was refused."""
    named = re.search(r"to run the '([a-z|]+)' command", str(error))
    return f"+{named[1]}" if named else None


def refusals(connection: Any, broker: Broker, prefix: str, monitored: bool) -> Refusals:
    """The connection is of no use afterwards. `prefix` begins the namespace, for the advice."""
    found = Refusals()

    def allowed(words: list[str], rule: str = "") -> bool:
        try:
            connection.send_command(*words, check_health=False)
            connection.read_response()
        except ResponseError as error:
            found.note(error, words[0], rule)
            return False
        return True

    # Outside a transaction the commands would run, so first see that one can begin and end.
    if not (allowed(["MULTI"]) and allowed(["EXEC"]) and allowed(["MULTI"])):
        found.rules |= {"+multi", "+exec"} if found.rules else set()
        return found
    for words, rule in _trials(broker, prefix, COMMANDS + MONITORING * monitored):
        allowed(words, rule)
    return found


def _trials(
    broker: Broker, prefix: str, commands: tuple[str, ...]
) -> Iterator[tuple[list[str], str]]:
    unused = uuid.uuid4().hex
    names = {
        "{key}": (broker.key(unused), f"~{prefix}*"),
        "{channel}": (broker.channel(unused), f"&{prefix}*"),
        "{binding}": (f"_kombu.binding.{broker.queue}:{unused}", "~_kombu.binding*"),
        "{permanent}": (f"_kombu.binding_permanent.{broker.queue}:{unused}", "~_kombu.binding*"),
        "{any_key}": (unused, "~*"),
        "{any_channel}": (unused, "&*"),
    }
    for command in commands:
        words, rules = zip(*(names.get(word, (word, "")) for word in command.split()), strict=True)
        yield list(words), "".join(rules)
