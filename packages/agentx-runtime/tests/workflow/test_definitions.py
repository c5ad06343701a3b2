import json

import pytest
import yaml

from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent, Permissions
from agentx.runtime.workflow import (
    Approval,
    Call,
    Edge,
    Flow,
    Generate,
    InvalidWorkflow,
    Map,
    Parallel,
    Subflow,
    Wait,
    Workflow,
    load,
)

EVERYTHING = """\
# Prices in €
state: {unit: cents}
model: small
nodes:
  order: {call: echo, args: {value: "${input}"}, save: order, retries: 1, timeout: 5}
  rate:
    generate: |
      Rate ${order.id}
      in ${state.unit}
    output: {stars: integer, json: [yes, no]}
  write: {delegate: clerk, task: "Write"}
  both:
    parallel:
      nap: {wait: 0}
      lines:
        map: ${order.lines}
        each:
          nodes:
            one: {subflow: twice, input: "${item}"}
            two: {subflow: {nodes: {in: {collect: ["${input}", 010, no, 1:30, 2030-01-01, 1e3]}}}, input: "${one}"}
  check: {evaluate: "${rate.stars}", checks: {high: {gte: 4}, even: even, fair: {judge: "Fair?"}}}
  ok: {approval: "Send?"}
  who: {ask: "Who?", choices: [yes, no]}
edges:
  - {from: order, to: rate}
  - {from: rate, to: write, when: {value: "${rate.json}", equals: yes}}
  - {from: write, to: both}
  - {from: both, to: check}
  - {from: check, to: rate, on: failure, max: 1}
  - {from: check, to: ok}
  - {from: ok, to: who}
output: ["${rate}", "${both.lines?}", "${who?}"]
"""


def echo(value):
    return value


def even(value: int):
    return value % 2 == 0


def give(value, **options):
    return Call(echo, {"value": value}, **options)


def problems(*arguments, make=Workflow, **options):
    with pytest.raises(InvalidWorkflow) as caught:
        make(*arguments, **options)
    return [str(problem) for problem in caught.value.problems]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
async def test_a_file_can_use_every_kind_of_node(tmp_path, encoding, newline):
    (tmp_path / "orders.yaml").write_text(EVERYTHING, encoding=encoding, newline=newline)
    model = ScriptedModel(['{"stars": 4, "json": "yes"}', '{"reason": "", "passed": true}'])
    workflow = load(
        tmp_path / "orders.yaml",
        tools=[echo, even],
        agents=[Agent(ScriptedModel(["Written."]), name="clerk")],
        workflows=[Workflow({"a": give("${input}${input}")}, name="twice")],
        models={"small": model}.__getitem__,
        approver=lambda pending: pending.kind == "approval" or "No",
    )
    result = await workflow.run({"id": 7, "lines": ["a"]})
    assert result.output == [{"stars": 4, "json": "yes"}, [["aa", "010", "no", "1:30", "2030-01-01", 1000]], "no"]
    assert (workflow.name, model.requests[0].messages[0].text) == ("orders", "Rate 7\nin cents\n")


BROKEN = """\
nodes:
  a:
    call: ecoh
  b:
    call: echo
    args: {value: "${c}"}
    retrys: 2
  c:
    delegate: nobody
    task: Go
  lost:
    wait: soon
edges:
  - from: a
    to: b
    when: __import__('os').system('true')
  - from: b
    to: c
  - from: c
    to: d
"""


def test_every_mistake_in_a_file_is_named_with_its_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.yaml").write_text(BROKEN)
    expected = [
        "w.yaml:2: nodes.a: There is no tool 'ecoh'. Did you mean 'echo'?",
        "w.yaml:6: nodes.b.args: c is not set on every path",
        "w.yaml:7: nodes.b.retrys: There is no key 'retrys'. Did you mean 'retries'?",
        "w.yaml:9: nodes.c.delegate: There is no agent 'nobody'",
        "w.yaml:11: nodes.lost: No edge leads here",
        "w.yaml:12: nodes.lost.wait: It must be a number of seconds",
        "w.yaml:16: edges.0.when: A condition is data",
        "w.yaml:20: edges.2.to: There is no node 'd'",
    ]
    found = problems("w.yaml", make=load, tools=[echo])
    assert [line[: len(start)] for line, start in zip(found, expected, strict=True)] == expected
    text = json.dumps(yaml.safe_load(BROKEN), indent="\t")
    (tmp_path / "w.json").write_text(text)
    number = text.splitlines().index('\t\t\t"retrys": 2') + 1
    assert problems("w.json", make=load, tools=[echo])[2].startswith(f"w.json:{number}: nodes.b.retrys")


LAUGHS = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("w.yaml", "", "must be a mapping"),
        ("w.yaml", "nodes:\n  a: {wait: 1}\n  a: {wait: 2}", ":3: The key 'a' is given twice"),
        ("w.json", '{"nodes": {\n"a": {"wait": 1},\n"a": {"wait": 2}}}', ":3: The key 'a' is given twice"),
        ("w.json", '{"nodes":\n{,}}', ":2: It is not valid JSON"),
        ("w.yaml", "nodes:\n  a: {wait: ${input}}", ":2: It is not valid YAML.*in quotes"),
        ("w.yaml", "nodes: !!python/object/apply:os.getcwd []", ":1: The tag"),
        ("w.json", '{"nodes": {"a": {"wait": 1}, "b": {"wait": 2}}}', "need edges"),
        ("w.json", '{"nodes":\n{"a": {"collect": [NaN]}}}', ":2: NaN is not"),
        ("w.yaml", "nodes: &a [*a]", "nested more than"),
        pytest.param("w.json", "[" * 50000, "nested more than", id="deep"),
        pytest.param("w.yaml", LAUGHS, "expands to over", id="aliases"),
        pytest.param("w.yaml", "#" * (2**20 + 1), "over 1 MiB", id="large"),
        ("w.yaml", "nodes:\n  a: {wait: 1, timeout: 2}", "no key 'timeout'"),
        ("w.yaml", "nodes:\n  a: {generate: Hi, model: big}", "a resolver"),
        ("w.yaml", "nodes:\n  a: {map: []}", "needs `each`"),
        ("w.yaml", "nodes:\n  a: {parallel: {b: 5}}", "nodes.a.parallel.b: A node is a mapping"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidWorkflow, match=message) as caught:
        load(tmp_path / name)
    assert len(caught.value.problems) == 1


def test_a_value_of_any_wrong_type_is_a_problem_and_never_a_crash(tmp_path):
    def mutants(value):
        yield from (None, 1, "x", [], [[]], {}, {"x": {}})
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            for mutant in mutants(value[key]):
                copy = value.copy()
                copy[key] = mutant
                yield copy

    offered = {"tools": [echo, even], "agents": [Agent(ScriptedModel([]), name="clerk")]}
    offered |= {"workflows": [Workflow({"a": Wait(0)}, name="twice")], "models": lambda name: ScriptedModel([])}
    data, refused = yaml.load(EVERYTHING, yaml.BaseLoader), 0
    data = json.loads(json.dumps(data).replace('"1"', "1").replace('"5"', "5").replace('"0"', "0"))
    data["nodes"]["both"]["parallel"]["lines"]["each"]["edges"] = [{"from": "one", "to": "two"}]
    for mutant in mutants(data):
        (tmp_path / "w.json").write_text(json.dumps(mutant))
        try:
            load(tmp_path / "w.json", **offered).mermaid()
        except InvalidWorkflow:
            refused += 1
    assert 400 < refused < len(list(mutants(data)))


IF = {"value": "${input}", "equals": 1}


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        ({"a": give(1), "b": give(2)}, [Edge("a", "b"), Edge("b", "a")], "has no bound"),
        ({"a": give(1), "b": give(2), "c": give(3)}, [Edge("a", "b"), Edge("a", "c")], "always fits"),
        ({"a": give(1), "b": give("${a}")}, [Edge("a", "b", on="failure")], "a is not set on every path"),
        ({"a": give(1), "b": give("${error}")}, [], "error is not set on every path"),
        ({"a": give(1), "b": give(2)}, [Edge("a", "b", on="limit")], "never followed"),
        ({"a": give(1), "b": give(2)}, [Edge("a", "b", when={"value": "a", "gt": 1})], "never changes"),
        ({"a": give(1), "b": give(2)}, [Edge("a", "b", when={"value": "${a}", "is": 1})], "no test 'is'"),
        (
            {"a": give(1), "b": give(2, save="x"), "c": give("${state.x}")},
            [Edge("a", "b", when=IF), Edge("a", "c"), Edge("b", "c")],
            "state.x is not set on every path",
        ),
        ({"a": give("${item}")}, [], "no value to bind named 'item'"),
        ({"a": give("${input[0]}")}, [], "is not a binding"),
        ({"a": give(object())}, [], "must be JSON"),
        ({"input": give(1)}, [], "A name is"),
        ({"a": echo}, [], "must be a node"),
        ({"a": Call(echo)}, [], "needs the argument 'value'"),
        ({"a": Call(echo, {"value": 1, "vale": 2})}, [], "no parameter of echo"),
        ({"a": Generate("Hi")}, [], "has no model"),
        ({"a": Map([1], give(1), concurrency=0)}, [], "1 or more"),
        ({"a": Map([1], give(1, save="x"))}, [], "Several branches would save"),
        ({"a": Parallel({"l": give(1, save="x"), "r": give(2, save="x")})}, [], "Several branches would save"),
        ({"a": Parallel({"l": give(1), "r": give("${l}")})}, [], "no value to bind named 'l'"),
        ({"a": Subflow(Workflow({"b": give(1)}, permissions=Permissions("plan")))}, [], "outer permissions"),
    ],
)
def test_validation_finds(nodes, edges, message):
    [problem] = problems(nodes, edges)
    assert message in problem


def test_the_output_must_be_set_wherever_the_flow_can_end():
    [problem] = problems({"a": give(1), "b": give(2)}, [Edge("a", "b", when=IF)], "${b}")
    assert problem.startswith("output: b is not set on every path")


async def test_the_order_of_the_nodes_does_not_change_where_it_starts():
    nodes = {"b": give("${a}b"), "a": give("a")}
    assert (await Workflow(nodes, [Edge("a", "b")]).run()).output == "ab"
    assert "unclear where this starts" in problems(nodes, [Edge("a", "b"), Edge("b", "a", max=1)])[0]


def test_it_draws_itself():
    workflow = Workflow(
        {"end": Approval("Go?"), "all": Map([], Flow({"a": Wait(1), "b": give(1)}))},
        [Edge("end", "all", when={"value": "${input}", "equals": '"]<b>'}), Edge("all", "end", on="failure", max=2)],
    )
    assert workflow.mermaid().splitlines() == [
        "flowchart TD",
        '  n0{{"end (approval)"}}',
        '  subgraph n1["all (map)"]',
        '    n2(["a (wait)"])',
        '    n3["b (call)"]',
        "    n2 --> n3",
        "  end",
        '  n0 -->|"input equals #34;#93;#60;b#62;"| n1',
        '  n1 -.->|"failure, max 2"| n0',
    ]
