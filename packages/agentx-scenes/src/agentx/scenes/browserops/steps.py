"""The steps of a flow. All are checked before the first one runs."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, model_validator

# For each action, the fields that it needs and those that it may have.
ACTIONS = {
    "open": ("url", "new_tab"),
    "click": ("target", ""),
    "type": ("target", "text secret submit"),
    "fill": ("target", "value secret"),
    "mouse": ("gesture target", "to"),
    "press": ("key", "target"),
    "scroll": ("", "direction target"),
    "upload": ("target paths", ""),
    "answer": ("accept", "text"),
    "wait": ("", "text gone seconds"),
    "switch_tab": ("number", ""),
    "close_tab": ("number", ""),
    "save_pdf": ("", "name"),
    "table": ("name", "containing"),
}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Element(Strict):
    """An element by its role and name. `within` is text of its row or card, and `index` counts what still matches."""

    role: str
    name: str = ""
    within: str | None = None
    index: int | None = None


class Step(Strict):
    """One of the browser's actions; or `table`, which keeps under `name` the page's table `containing` some text."""

    action: str
    target: Element | None = None
    to: Element | None = None
    url: str | None = None
    text: str | None = None
    value: bool | str | list[str] | None = None
    secret: str | None = None
    key: str | None = None
    gesture: str | None = None
    direction: str | None = None
    name: str | None = None
    containing: str | None = None
    paths: list[str] | None = None
    number: int | None = None
    seconds: float | None = None
    accept: bool | None = None
    submit: bool | None = None
    gone: bool | None = None
    new_tab: bool | None = None

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        if self.action not in ACTIONS:
            raise ValueError(f"the action must be one of {', '.join(ACTIONS)}")
        needed, optional = (set(names.split()) for names in ACTIONS[self.action])
        given = self.model_dump(exclude_none=True).keys() - {"action"}
        if missing := needed - given:
            raise ValueError(f"{self.action} needs {min(missing)}")
        if extra := given - needed - optional:
            raise ValueError(f"{self.action} takes no {min(extra)}")
        return self

    def arguments(self) -> dict[str, Any]:
        """As `BrowserSession.perform` takes it."""
        arguments = self.model_dump(exclude_none=True)
        if self.target and self.target.role in ("checkbox", "radio", "switch") and isinstance(self.value, str):
            arguments["value"] = TypeAdapter(bool).validate_python(self.value)
        return arguments
