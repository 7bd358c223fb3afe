"""An issue on the forge for each thread. Outside text appears only in fenced blocks."""

import re
from collections.abc import Iterable, Iterator

from undrift.config.notify import NotifySettings
from undrift.model.message import Item, Link, Message
from undrift.services.channels._channel import Channel, Surroundings, abridged, fitting

_ROOM_IN_FULL = 30_000
_ROOM_IN_BRIEF = 25_000


class Issues(Channel):
    threaded = True

    def __init__(self, settings: NotifySettings, around: Surroundings) -> None:
        self._label, self._forge = settings.label, around.forge
        self._forge().http.close()  # a missing token shows even when there is no news

    def send(self, message: Message) -> None:
        # The forge is asked rather than the ledger, so a lost answer opens no second issue.
        mark = f"<!-- undrift {message.thread} -->"
        title, body = _title(message), "\n\n".join([mark, *_body(message)])
        over = all(item.state == "over" for item in message.items)
        with self._forge() as forge:
            issue = next((i for i in forge.issues(self._label) if i.body.startswith(mark)), None)
            if issue is None:
                if any(item.alerts for item in message.items):
                    forge.create_issue(title, body, [self._label])
                return
            forge.edit_issue(issue.number, title, body, close=over)
            # An edit notifies no one.
            if message.was_open or any(item.news != "new" for item in message.items):
                forge.comment_on_issue(issue.number, "\n\n".join(_comment(message)))


def _title(message: Message) -> str:
    first, more = message.items[0], len(message.items) - 1
    title = f"{'Drift' if first.finding else 'No scan'}: {first.subject}"
    # A title has no code spans, and forges read mentions and references in it.
    title = re.sub(r"[@#!<]", "\\g<0>\N{ZERO WIDTH SPACE}", title)
    return f"{title} and {more:,} more" if more else title


def _body(message: Message) -> Iterator[str]:
    full = fitting(map(_in_full, message.items), _ROOM_IN_FULL)
    yield from full
    yield from _in_brief(message, len(full))
    yield "undrift rewrites this issue, and closes it when nothing in it is left."


def _comment(message: Message) -> Iterator[str]:
    yield message.headline
    if titles := [item.title for item in message.items if item.news != "unchanged"]:
        yield _fenced(abridged(titles, 5000))
    if message.run:
        yield _link(message.run)


def _in_brief(message: Message, shown: int) -> Iterator[str]:
    if titles := fitting((item.title for item in message.items[shown:]), _ROOM_IN_BRIEF):
        yield _fenced(titles)
    if rest := message.rest(shown + len(titles)):
        yield rest
    if message.run:
        yield _link(message.run)


def _in_full(item: Item) -> str:
    lines = [f"# {item.subject}: {item.summary}", *abridged(item.diff, 8000)]
    lines += (f"# {fact}" for fact in item.facts)
    parts = [f"### {item.status}", _fenced(lines, "diff"), " · ".join(map(_link, item.links))]
    if item.commands:
        parts += ["Next:", _fenced(item.commands, "sh")]
    return "\n\n".join(filter(None, parts))


def _fenced(lines: Iterable[str], language: str = "text") -> str:
    # GitLab finds fences less well than it renders them, so no line starts with a slash.
    text = re.sub(r"(?m)^/", " /", "\n".join(lines))
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}{language}\n{text}\n{ticks}"


def _link(link: Link) -> str:
    return f"[{link.label}]({link.url})"


CHANNEL = Issues
