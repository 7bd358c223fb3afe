"""Lets grpclib carry messages without decoding them."""

from grpclib.encoding.base import CodecBase


class Raw(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message: bytes, message_type: object) -> bytes:
        return message

    def decode(self, data: bytes, message_type: object) -> bytes:
        return data
