"""`Recorder` and `Replay`, with a model server on a real socket and live tool calls."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from itertools import count

import pytest

from callsheet import ContractError, Toolbox
from callsheet.agent import (
    Call,
    ChatModel,
    Recorder,
    RecordingError,
    Replay,
    StandIn,
    record_or_replay,
    run_agent,
)
from callsheet.mock import PracticeAPI, faults

CHAT_ROUTE = "POST /v1/chat/completions"
both_protocols = pytest.mark.parametrize("protocol", ["native", "json"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recordings" / "run.json"


def look_up_order(question):
    order = yield Call("get_order", {"order_no": question.split()[-1]})
    return f"状态: {order['data']['status']}"


def create_counting_model():
    numbers = count(1)
    return lambda messages, **options: {"role": "assistant", "content": f"trial {next(numbers)}"}


def script_answer(api, content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    api.script(CHAT_ROUTE, faults.status(200, {"choices": [choice]}), always=True)


def record_on_server(api, path, question="Hi", env=None, **fields):
    model = ChatModel("tiny", f"{api.url}/v1", env=env or {}, **fields)
    try:
        return run_agent(question, Toolbox(), Recorder(model, path, env={}))
    finally:
        model.close()


@both_protocols
def test_a_replay_repeats_the_run_and_calls_the_tools_again(create_toolbox, api, path, protocol):
    recorder = Recorder(StandIn(look_up_order), path)
    recorded = run_agent("Get A1234", create_toolbox(), recorder, protocol=protocol)
    replayed = run_agent("Get A1234", create_toolbox(), Replay(path), protocol=protocol)
    assert (replayed.messages, replayed.answer) == (recorded.messages, "状态: unpaid")
    assert replayed.model == "recording of scripted stand-in (not a language model)"
    assert len(api.log) == 2 and "状态" in path.read_text(encoding="utf-8")


def test_one_variable_switches_a_test_from_replay_to_recording(api, path):
    script_answer(api, "Hello.")
    env = {"CALLSHEET_MODEL": f"tiny@{api.url}/v1", "CALLSHEET_MODEL_FIELDS": '{"seed": 7}'}
    with pytest.raises(RecordingError, match=r"no recording at .*CALLSHEET_RECORD=1"):
        record_or_replay(path, env=env)
    recorder = record_or_replay(path, env=env | {"CALLSHEET_RECORD": "1"}, temperature=0)
    run_agent("Hi", Toolbox(), recorder)
    recorder.close()
    replay = record_or_replay(path, env=env, temperature=0.0)
    assert (run_agent("Hi", Toolbox(), replay).answer, len(api.log)) == ("Hello.", 1)
    assert replay.fields == {"model": "tiny", "seed": 7, "temperature": 0}
    with pytest.raises(RecordingError, match=r"fields\.temperature:\n  recorded: 0\n  now:      1"):
        record_or_replay(path, env={}, temperature=1)
    with pytest.raises(ValueError, match="set CALLSHEET_MODEL"):
        record_or_replay(path, env={"CALLSHEET_RECORD": "1"})
    with pytest.raises(ValueError, match="'once'"):
        record_or_replay(path, env={"CALLSHEET_RECORD": "once"})


def test_trials_replay_in_order_or_alone(path):
    recorder = Recorder(create_counting_model(), path)
    for question in "abaa":
        run_agent(question, Toolbox(), recorder)
    replay = Replay(path)
    assert replay.questions == list("abaa")
    answers = [run_agent(question, Toolbox(), replay).answer for question in "aaba"]
    assert answers == ["trial 1", "trial 3", "trial 2", "trial 4"]
    with pytest.raises(RecordingError, match=r"trial 4 of its request.* has 3"):
        run_agent("a", Toolbox(), replay)
    second = Replay(path, trial=2)
    assert [run_agent("a", Toolbox(), second).answer for _ in range(2)] == ["trial 3"] * 2
    with pytest.raises(RecordingError, match=r"trial 2 of its request.* has 1"):
        run_agent("b", Toolbox(), second)


@pytest.mark.parametrize("trial", [None, 1])
def test_runs_that_differ_only_in_a_tool_result_replay_in_any_order(path, trial):
    def run_with_status(status, model):
        def get_order(order_no: str):
            return {"status": status}

        return run_agent("Look up A1234", Toolbox(reads=[get_order]), model).answer

    recorder = Recorder(StandIn(look_up_order), path)
    expected = [run_with_status(status, recorder) for status in ("paid", "unpaid")]
    replay = Replay(path, trial=trial)
    assert [run_with_status(status, replay) for status in ("unpaid", "paid")] == expected[::-1]
    with pytest.raises(RecordingError, match="differs from run"):
        run_with_status("refunded", Replay(path, trial=trial))


def test_a_recorder_replaces_its_file_unless_it_appends(api, path):
    for question, append in [("a", True), ("b", False), ("c", True)]:
        run_agent(question, Toolbox(), Recorder(create_counting_model(), path, append=append))
    assert Replay(path).questions == ["b", "c"]
    assert len(json.loads(path.read_bytes())["options"]) == 1
    with pytest.raises(RecordingError, match="cannot be appended"):
        Recorder(StandIn(look_up_order), path, append=True)


def test_threads_can_share_a_recorder_and_a_replay(create_toolbox, path):
    tools, questions = create_toolbox(), [f"Get A123{digit}" for digit in "01440144"]

    def run_all(model):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda text: run_agent(text, tools, model).answer, questions))

    assert run_all(Recorder(StandIn(look_up_order), path)) == run_all(Replay(path))
    assert len(Replay(path).questions) == len(questions)


def test_a_changed_request_is_raised_with_the_difference(create_toolbox, api, path):
    recorder = Recorder(StandIn(look_up_order), path)
    for question in ("Fetch A1231", "Get A1234"):
        run_agent(question, create_toolbox(), recorder)

    def get_message(question="Get A1234", tools=None, **options):
        with pytest.raises(RecordingError, match="CALLSHEET_RECORD=1") as error:
            run_agent(question, tools or create_toolbox(), Replay(path), **options)
        return str(error.value)

    assert "1.content:\n  recorded: Get A1234\n  now:      Get A1235" in get_message("Get A1235")
    assert "now:      Be brief." in get_message(system="Be brief.")
    assert "at tools.1.function.name" in get_message(tools=create_toolbox(include=["get_order"]))
    assert "messages.0.content" in get_message(protocol="json")
    api.shop.orders["A1234"]["status"] = "refunded"
    message = get_message()
    assert "Request 2 differs from run 2" in message
    assert '"status":"unpaid"' in message and '"status":"refunded"' in message


def test_a_run_that_goes_on_past_its_recording_fails(create_toolbox, path):
    run_agent("Get A1234", create_toolbox(), Recorder(StandIn(look_up_order), path), max_steps=1)
    with pytest.raises(RecordingError, match="ends before this request"):
        run_agent("Get A1234", create_toolbox(), Replay(path))


@pytest.mark.parametrize("finish_reason", ["length", "content_filter"])
def test_an_incomplete_message_ends_the_replay_in_the_same_way(api, path, finish_reason):
    script_answer(api, "I will now", finish_reason)
    recorded, replayed = record_on_server(api, path), run_agent("Hi", Toolbox(), Replay(path))
    assert replayed.ended == recorded.ended != "answered"
    assert (replayed.problem, replayed.messages) == (recorded.problem, recorded.messages)


def test_a_server_that_is_down_leaves_the_recording_intact(api, path):
    script_answer(api, "Hello.")
    record_on_server(api, path)
    api.script(CHAT_ROUTE, faults.status(404), always=True)
    assert record_on_server(api, path).ended == "model-error"
    assert run_agent("Hi", Toolbox(), Replay(path)).answer == "Hello."


def test_ports_keys_and_tokens_may_differ_between_runs(create_toolbox, path):
    def script(question):
        yield Call("get_url")
        yield Call("open_ticket", {"body": {"order_no": "A1234", "type": "payment"}})
        first_page = yield Call("releases")
        second_page = yield Call("read_more", {"token": first_page["next"]})
        return second_page["data"][0]["tag_name"]

    def run_on(api, model, warm_up_count):
        def get_url() -> str:
            return f"{api.url}/v1"

        env = {"SHOP_BASE_URL": api.url, "SHOP_TOKEN": api.token}
        tools = create_toolbox(env=env, approve=lambda _: True, reads=[get_url], budget=20_000)
        for _ in range(warm_up_count):
            tools.call("releases")
        api.script("POST /v1/tickets", faults.lose_reply(), always=True)
        return run_agent("?", tools, model, intent=str(uuid.uuid4()))

    with PracticeAPI() as first_api, PracticeAPI() as second_api:
        recorded = run_on(first_api, Recorder(StandIn(script), path), 0)
        replayed = run_on(second_api, Replay(path), 10)
    assert replayed.answer == recorded.answer and replayed.steps[3].result["ok"]
    assert replayed.steps[3].args != recorded.steps[3].args
    assert "<secret" not in path.read_text(encoding="utf-8")


def test_an_ignored_id_is_replaced_in_the_models_later_messages(path):
    ids = []

    def create_job() -> dict:
        ids.append(f"job_{uuid.uuid4().hex}")
        return {"id": ids[-1]}

    def script(question):
        return f"Started {(yield Call('create_job'))['data']['id']}."

    tools = Toolbox(reads=[create_job])
    run_agent("?", tools, Recorder(StandIn(script), path))
    with pytest.raises(RecordingError, match="`ignore`"):
        run_agent("?", tools, Replay(path))
    assert run_agent("?", tools, Replay(path, ignore=r"job_\w+")).answer == f"Started {ids[-1]}."


def test_the_models_credentials_are_not_recorded(api, path):
    script_answer(api, "Hello.")
    fields = {"api_key": "field-value", "extra": {"Authorization": "Bearer nested-value"}}
    env = {"CALLSHEET_MODEL_KEY": "model-key"}
    record_on_server(api, path, "Is model-key valid?", env, max_tokens=9, **fields)
    text = path.read_text(encoding="utf-8")
    assert [each for each in ("field-value", "nested-value", "model-key") if each in text] == []
    assert api.url not in text and '"max_tokens": 9' in text
    replay = record_or_replay(path, env={}, **fields)
    assert run_agent("Is model-key valid?", Toolbox(), replay).answer == "Hello."


@both_protocols
@pytest.mark.parametrize(
    ("secret", "options"),
    [
        ("ghp_" + "a1B2c3D4e5" * 3, {}),
        ("plain-shop-word", {"env": {"SHOP_TOKEN": "plain-shop-word"}}),
        ("q8Zr4Lm2Xw9Tb7Kd", {"env": {"SHOP": "q8Zr4Lm2Xw9Tb7Kd"}}),
        ("pa55word", {"env": {"DATABASE": "postgresql://app:pa55word@db.example/shop"}}),
        ('open "sesame" now', {"secrets": ['open "sesame" now']}),
    ],
)
def test_a_pasted_secret_is_not_recorded_and_still_replays(path, protocol, secret, options):
    received = []

    def check(value: str) -> str:
        received.append(value)
        return f"{value} works"

    def script(question):
        return (yield Call("check", {"value": secret}))["data"]

    tools, question = Toolbox(reads=[check]), f"Try {secret}, please."
    run_agent(question, tools, Recorder(StandIn(script), path, **options), protocol=protocol)
    text = path.read_text(encoding="utf-8")
    assert secret not in text and "sesame" not in text
    replayed = run_agent(question, tools, Replay(path), protocol=protocol)
    assert (replayed.answer, received) == (f"{secret} works", [secret, secret])
    with pytest.raises(RecordingError):
        run_agent(f"Try {secret}, now.", tools, Replay(path), protocol=protocol)


def test_a_secret_that_is_recognised_later_is_removed_from_earlier_turns(path):
    def sign_in(password: str) -> bool:
        return password == "correcthorse"

    def script(question):
        yield Call("sign_in", {"password": question})
        return "Done."

    tools = Toolbox(reads=[sign_in])
    run_agent("correcthorse", tools, Recorder(StandIn(script), path))
    assert "correcthorse" not in path.read_text(encoding="utf-8")
    assert run_agent("correcthorse", tools, Replay(path)).steps[0].result["data"] is True


def test_a_mismatch_does_not_print_a_secret(path):
    run_agent("Hi", Toolbox(), Recorder(create_counting_model(), path))
    with pytest.raises(RecordingError, match="now:      Use <secret-1>"):
        run_agent("Use sk_live_a1B2c3D4e5F6", Toolbox(), Replay(path))


def test_a_mismatch_shows_the_difference_that_counts(path):
    template = "localhost:{} " + "word " * 50 + "{} {}"
    recorder = Recorder(create_counting_model(), path, secrets=["opensesame"])
    run_agent(template.format(8001, "opensesame", "old"), Toolbox(), recorder)
    replay = record_or_replay(path, secrets=["opensesame"], env={})
    with pytest.raises(RecordingError, match=r"<secret-1> old\n.*<secret-1> new\n"):
        run_agent(template.format(8002, "opensesame", "new"), Toolbox(), replay)


def test_a_secret_in_the_servers_url_is_not_recorded(api, path):
    message = {"role": "assistant", "tool_calls": [{"function": {"name": "read_more"}}]}
    url = f"{api.url}/k9Xw2Lq7Zr4Tb8Md/v1"
    echo = faults.status(400, {"error": f"Cannot serve {url}"})
    api.script("*", faults.status(200, {"choices": [{"message": message}]}), echo)
    env = {"CALLSHEET_MODEL": f"tiny@{url}", "CALLSHEET_RECORD": "1"}
    with closing(record_or_replay(path, env=env)) as recorder:
        assert run_agent("Hi", Toolbox(), recorder).ended == "model-error"
    assert "k9Xw2" not in path.read_text(encoding="utf-8")
    assert run_agent("Hi", Toolbox(), Replay(path)).ended == "model-error"
    env["CALLSHEET_MODEL"] = f"tiny@{api.url.replace('//', '//me:hunter22@')}/v1"
    with pytest.raises(ContractError) as error:
        record_or_replay(path, env=env)
    assert "hunter22" not in str(error.value)


def test_each_message_and_tool_list_is_stored_once(create_toolbox, path):
    def call_forever(question):
        while True:
            yield Call("get_order", {"order_no": "A1234"})

    recorder = Recorder(StandIn(call_forever), path)
    for question in "ab":
        run_agent(question, create_toolbox(), recorder, max_steps=6)
    text = path.read_text(encoding="utf-8")
    assert (text.count("total_cents"), text.count("Look up one order")) == (10, 1)


def test_exact_numbers_and_lone_surrogates_survive(path):
    message = {"role": "assistant", "content": "\ud83d", "cost": Decimal("0.10000000000000000001")}
    Recorder(lambda messages: message, path)([{"role": "user", "content": "?"}])
    assert Replay(path)([{"role": "user", "content": "?"}]) == message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_replays(path, encoding):
    run_agent("你好", Toolbox(), Recorder(create_counting_model(), path))
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert run_agent("你好", Toolbox(), Replay(path)).answer == "trial 1"


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda text: text[:300], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "line 1"),
        (lambda text: text.replace('recording": 1', 'recording": 2'), "format version 2"),
        (lambda text: text.replace('"sent"', '"asked"'), "runs.0.turns.0.sent: Field required"),
        (lambda text: text.replace('"options": 0', '"options": 5'), "runs.0 lacks"),
    ],
)
def test_a_damaged_file_is_named_and_can_be_recorded_again(path, damage, expected):
    run_agent("a", Toolbox(), Recorder(create_counting_model(), path))
    path.write_text(damage(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(RecordingError, match=expected) as error:
        Replay(path)
    assert str(path) in str(error.value)
    run_agent("b", Toolbox(), Recorder(create_counting_model(), path))
    assert Replay(path).questions == ["b"]


def test_another_file_is_neither_replayed_nor_replaced(tmp_path):
    (path := tmp_path / "package.json").write_text("{}", encoding="utf-8")
    for other_path in (path, tmp_path):
        with pytest.raises(RecordingError):
            Replay(other_path)
        with pytest.raises(RecordingError):
            Recorder(create_counting_model(), other_path)


@both_protocols
@pytest.mark.parametrize(
    ("result", "secret"),
    [
        ({"client_secret": {"value": "q8Zr4Lm2Xw9Tb7Kd", "type": "ephemeral"}}, "q8Zr4Lm2"),
        ({"api_keys": ["q8Zr4Lm2Xw9Tb7Kd"]}, "q8Zr4Lm2"),
        ({"password": "back\\slash"}, "slash"),
        ({"password": 'opening"closing'}, "closing"),
        ({"password": 987654}, "987654"),
        ({"登录密码": "correcthorse"}, "correcthorse"),
    ],
)
def test_a_credential_field_of_any_shape_is_not_recorded(path, protocol, result, secret):
    def get_account(password: str = "") -> dict:
        return result

    def script(question):
        yield Call("get_account")
        return "Done."

    tools = Toolbox(reads=[get_account])
    run_agent("?", tools, Recorder(StandIn(script), path, env={}), protocol=protocol)
    text = path.read_text(encoding="utf-8")
    assert secret not in text and "<secret-2>" not in text
    assert run_agent("?", tools, Replay(path), protocol=protocol).answer == "Done."


def test_an_error_that_quotes_the_server_url_is_recorded_without_it(api, path):
    empty_message = {"choices": [{"message": {"role": "assistant", "content": ""}}]}
    error = {"error": {"message": f"No route for {api.url}/v1"}}
    api.script(CHAT_ROUTE, faults.status(200, empty_message), faults.status(404, error))
    assert api.url in record_on_server(api, path).problem
    assert "127.0.0.1" not in path.read_text(encoding="utf-8")
    assert "No route for ***" in run_agent("Hi", Toolbox(), Replay(path)).problem


@pytest.mark.parametrize(
    "options", [{"secrets": ["correcthorse"], "env": {}}, {"env": {"SHOP_TOKEN": "correcthorse"}}]
)
def test_a_mismatch_does_not_print_a_secret_that_the_caller_named(path, options):
    run_agent("Hi", Toolbox(), Recorder(create_counting_model(), path))
    with pytest.raises(RecordingError, match="now:      Use <secret-1>"):
        run_agent("Use correcthorse", Toolbox(), record_or_replay(path, **options))


def test_recorders_that_append_in_turn_keep_all_runs(create_toolbox, path):
    first, second = (Recorder(StandIn(look_up_order), path, append=True) for _ in range(2))
    runs = [
        ("Get A1231", create_toolbox(), first),
        ("Get A1234", create_toolbox(include=["get_order"]), second),
        ("Get A1230", create_toolbox(), first),
    ]
    expected = [run_agent(*run).answer for run in runs]
    replay = Replay(path)
    assert [run_agent(question, tools, replay).answer for question, tools, _ in runs] == expected


@pytest.mark.parametrize("tool_calls", ["get_order", [None], [{"function": "get_order"}]])
def test_malformed_tool_calls_end_the_run_with_the_cause(path, tool_calls):
    recorder = Recorder(lambda messages, **options: {"tool_calls": tool_calls}, path)
    recorded = run_agent("Hi", Toolbox(), recorder)
    assert recorded.ended == "model-error" and "tool_calls" in recorded.problem
    assert run_agent("Hi", Toolbox(), Replay(path)).problem == recorded.problem
