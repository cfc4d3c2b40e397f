"""Protobuf is decoded by Google's library, which is in the extra `protobuf`."""
