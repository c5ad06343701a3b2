"""The shapes of requests and responses, which also make up the OpenAPI document."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field

from agentx.components import Content, File, Image, Text, Usage

from ..journal.entries import Priority


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", val_json_bytes="base64")


class TextPart(Shape):
    type: Literal["text"]
    text: str


class MediaPart(Shape):
    type: Literal["image", "file"]
    data: bytes = Field(min_length=1, description="Base64.")
    media_type: str = Field(pattern=r"^[\w.+-]+/[\w.+-]+$", max_length=100)
    name: str = Field(default="file", max_length=256)


class NewSession(Shape):
    metadata: dict[str, Any] = Field(default={}, description='Stored under the key "client".')


class NewFork(Shape):
    at: int | None = Field(default=None, description="How many steps to keep. The default is all.")


class NewMessage(Shape):
    content: str | list[Annotated[TextPart | MediaPart, Discriminator("type")]]
    priority: Priority = "next"
    wait: bool = Field(default=False, description="Answer once the run has stopped, with its result.")

    def prompt(self) -> str | list[Content]:
        return self.content if isinstance(self.content, str) else list(map(_content, self.content))


def _content(part: TextPart | MediaPart) -> Content:
    if isinstance(part, TextPart):
        return Text(part.text)
    return Image(part.data, part.media_type) if part.type == "image" else File(part.data, part.media_type, part.name)


class Decision(Shape):
    verdict: Literal["approve", "deny", "answer", "settle", "retry"]
    text: str = Field(default="", description="The reason for a denial, an answer, or the result that settles a call.")
    arguments: dict[str, Any] | None = Field(default=None, description="Approve the call with these arguments instead.")
    remember: bool = False
    is_error: bool = Field(default=False, description="The settled call failed.")


class Listing(BaseModel):
    status: Literal["new", "running", "blocked", "completed", "canceled", "failed"] | None = None
    before: float | None = Field(
        default=None, allow_inf_nan=False, description="The last `updated` of the previous page."
    )
    limit: int = Field(default=100, ge=1, le=1000)


class Position(BaseModel):
    after: int = Field(default=0, ge=0, description="The last event id seen. A Last-Event-ID header overrides it.")
    follow: bool = Field(default=True, description="False ends the stream at the last stored entry.")


class Summary(Shape):
    id: str
    status: str
    title: str
    head: int = Field(description="The id of the last event.")
    created: float
    updated: float
    metadata: dict[str, Any] = Field(description="What the client gave when it created the session.")


class Summaries(Shape):
    sessions: list[Summary]


class Run(Shape):
    run_id: str
    status: Literal["running", "blocked", "completed", "canceled", "failed"]
    text: str
    blockers: list[str]
    pending: list[dict[str, Any]]
    next_action: str
    usage: Usage
    steps: int
    duration: float


class SessionState(Summary):
    run: Run | None
    queue: list[str] = Field(description="The ids of input that has not been applied yet.")


class Receipt(Shape):
    input_id: str
    after: int = Field(description="Stream from here to see this input and all that follows.")
    run: Run | None = None


class Status(Shape):
    status: str


class Problem(Shape):
    code: str
    message: str
    request_id: str


class Error(Shape):
    error: Problem
