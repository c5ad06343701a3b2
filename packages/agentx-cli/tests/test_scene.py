import json
import sys

import pytest

PACK = """
from pydantic import BaseModel
from agentx.scenes import Case, Listed, Manifest, Pack, Scene

class Parcel(BaseModel):
    city: str
    grams: int = 10
    express: bool = False
    marks: dict[str, str] = {}

class Label(BaseModel):
    text: str

def postage(model=None):
    cases = {"copy": Case("Copy it.", Parcel, Parcel), "label": Case("Label it.", Parcel, Label)}
    handlers = {"copy": lambda parcel, _: parcel, "label": lambda parcel, _: Label(text=model.name)}
    return Scene(Manifest("postage", "1", "Parcels.", cases=cases), handlers=handlers)

pack = Pack("post", "1", scenes={"postage": Listed("post_pack:postage", "Price parcels.")})
"""


@pytest.fixture(autouse=True)
def pack(project, put, monkeypatch):
    put(project / "post_pack.py", PACK)
    put(project / "post-1.dist-info/METADATA", "Name: post\nVersion: 1\n")
    put(project / "post-1.dist-info/entry_points.txt", "[agentx.packs]\npost = post_pack:pack\n")
    monkeypatch.syspath_prepend(project)
    yield
    sys.modules.pop("post_pack", None)


def test_a_scenes_fields_are_arguments_and_options(cli):
    done = cli("scene", "run", "postage", "上海\x9b", "--grams", "250", "--express", "--marks", "to=a=b")
    assert json.loads(done.out) == {"city": "上海\x9b", "grams": 250, "express": True, "marks": {"to": "a=b"}}
    assert "上海\\u009b" in done.out


def test_the_input_may_come_from_a_file(cli, project):
    (project / "parcel.json").write_bytes(b'\xef\xbb\xbf{\r\n"city": "Oslo"}')
    assert json.loads(cli("scene", "run", "post/postage", "--input", "parcel.json").out)["city"] == "Oslo"
    for text in ("{", "[" * 100_000):
        (project / "parcel.json").write_text(text)
        assert "Could not read parcel.json" in cli("scene", "run", "postage", "--input", "parcel.json").err


def test_a_case_and_a_model_can_be_chosen(cli, closed_url):
    words = ["scene", "run", "postage", "Oslo", "--base-url", closed_url]
    assert json.loads(cli(*words, "--case", "label", "--model", "openai-chat:x").out) == {"text": "openai-chat:x"}
    assert "goes with --model" in cli(*words).err
    assert "It has: copy, label" in cli(*words[:4], "--case", "weigh").err
