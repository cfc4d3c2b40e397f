"""The section `http`."""

from pydantic import Field, SecretStr

from stream_nb.config.section import Section


class HttpConfig(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=9108, ge=0, le=65_535, description="0 picks a free port")
    status_page: bool | None = Field(
        default=None, description="Default: on for a loopback host only"
    )
    token: SecretStr | None = Field(
        default=None, min_length=1, description="For POST /score, which needs one off loopback"
    )
