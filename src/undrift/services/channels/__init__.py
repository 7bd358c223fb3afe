"""Where messages go. A channel is a module here, named for its kind, that sets CHANNEL."""

from importlib import import_module

from undrift.config.notify import ChannelKind
from undrift.services.channels._channel import Channel, Surroundings

__all__ = ["Channel", "Surroundings", "channel_of"]


def channel_of(kind: ChannelKind) -> type[Channel]:
    found: type[Channel] = import_module(f"{__name__}.{kind}").CHANNEL
    return found
