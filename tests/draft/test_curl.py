"""curl commands as users paste them, and the values that must never reach a draft."""

import contextlib
import json
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callsheet import Client, Contract
from callsheet.contract import ContractError
from callsheet.contract._draft import draft_contracts
from callsheet.contract._requests import convert_requests
from callsheet.contract._requests.curl import MAX_CURL_LENGTH
from callsheet.contract._requests.shell_lexer import split_command
from support.drafts import draft_contract
from support.stub_server import serve_stub

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
KEY = "a8F3kQ9zL2mX7pR4tY6w"
URL = "https://api.shop.example/v1/tickets?a=1&b=x"
AUTH, JSON = f"Authorization: Bearer {KEY}", "Content-Type: application/json"
CLEAN = f"""curl '{URL}' \\\n  -H '{AUTH}' \\\n  -H '{JSON}' \\\n  -d '{{"note":"hi","n":1}}'"""
BROWSER_HEADERS = (
    "-H 'User-Agent: Mozilla/5.0' -H 'Accept: */*' -H 'Accept-Language: en-GB,en;q=0.9' "
    "-H 'Sec-Fetch-Mode: cors' -H 'Referer: https://shop.example/ann' -H 'Priority: u=1' -H 'TE;'"
)
CARET_ESCAPED_URL = URL.replace("&", "^&")
VARIANTS = {
    "chrome bash": rf"""curl '{URL}' -H '{AUTH}' -H '{JSON}' {BROWSER_HEADERS} """
    r"""--data-raw $'{"note":"it\'s \u0021\\n","n":1}' --compressed""",
    "safari": f"""curl '{URL}' \\\n-X 'POST' \\\n-H '{AUTH}' \\\n-H '{JSON}' \\\n"""
    """--data-binary '{"note":"hi","n":1}'""",
    "chrome cmd": f'curl ^"{CARET_ESCAPED_URL}^" ^\n  -H ^"{AUTH}^" ^\n  -H ^"{JSON}^" ^\n'
    r'  -H ^"sec-ch-ua: ^\^"Chromium^\^";v=^\^"130^\^"^" ^' + "\n"
    r'  --data-raw ^"^{^\^"note^\^":^\^"a ^& ^\^\^\^"b^\^\^\^" 5^%^ ^\^",^' + "\n\n"
    r'^\^"n^\^":1^}^"',
    "older chrome cmd": f'curl "{URL}" ^\n  -H "{AUTH}" ^\n  -H "{JSON}" ^\n'
    r'  --data-raw "^{^\^"note^\^":^\^"hi^\^",^\^"n^\^":1^}"',
    "firefox cmd": f'curl.exe ^"{URL}^" ^\n  -X POST ^\n  -H ^"{AUTH}^" ^\n  -H ^"{JSON}^" ^\n'
    r'  --data-raw ^"{\"note\":\"hi\",\"n\":1}^"',
    "older firefox cmd": f'curl "{URL}" -H "{AUTH}" -H "{JSON}" '
    '--data-raw "{""note"":""hi"",""n"":1}"',
    "typed cmd": rf'C:\Users\a>curl "{URL}" -H "{AUTH}" -H "{JSON}" '
    r'-d "{\"note\":\"hi\",\"n\":1}"',
    "powershell": f'PS C:\\> curl.exe "{URL}" `\n -H "{AUTH}" `\n -H "{JSON}" `\n'
    ' -d "{`"note`":`"hi`",`"n`":1}"',
    "powershell 5": f"curl.exe '{URL}' -H '{AUTH}' -H '{JSON}' "
    r"""-d '{\"note\":\"it''s\",\"n\":1}'""",
    "prompt": "$ " + CLEAN.replace("\n ", "\n>"),
    "markdown": f"# Don't share\n\ncurl is a tool. Here's how:\n```bash\n{CLEAN}\n```\nThat's it.",
    "inline code": "`" + CLEAN.replace("\\\n", "") + "`",
    "comment": CLEAN.replace("\\\n", "\\ # it's needed\n", 1) + " # that's all",
    "smart quotes": CLEAN.replace(" '", " ‘").replace("'", "’").replace('"', "”"),
    "pipe": CLEAN + " | jq '.[0]",
    "redirect": CLEAN + " 2>/dev/null > out.json",
    "captured": f"REPLY=$({CLEAN})",
    "spaces after a backslash": CLEAN.replace("\\\n", "\\  \n"),
    "lines joined": CLEAN.replace("\n", ""),
    "backslashes lost": CLEAN.replace("\\\n", "\n"),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0"),
    "unquoted address": CLEAN.replace(f"'{URL}'", URL),
    "lower-case method": CLEAN + " -sSX post",
    "a dash for two hyphens": CLEAN.replace("-H", "–header"),
    "trailing comma": CLEAN.replace("1}", "1,}"),
    "twice": f"{CLEAN} ;\n{CLEAN}",
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "after a greeting": f"Here you go: {CLEAN}",
    "inside a sentence": f"Just run {CLEAN} and it's done. Add curl -v if it isn't.",
    "at the end of a sentence": f"Run {CLEAN}. Thanks!",
    "inline code in a sentence": "Run `" + CLEAN.replace("\\\n", "") + "`, that's all.",
    "in parentheses": f"The call ({CLEAN}) opens one.",
    "chinese prose": f"请运行：{CLEAN}，谢谢",
    "list item": f"### POST /v1/tickets\n\n1. {CLEAN}\n2. Check the reply",
    "bold": f"**{CLEAN}**",
    "html": f"Run <code>{CLEAN}</code>.",
    "double-spaced": CLEAN.replace("curl ", "curl \\\n").replace("\n", "\n\n"),
    "block quote": "> " + CLEAN.replace("\n", "\n> "),
    "after a JSON sample": f'{{"note": "hi"}}\n\n{CLEAN}',
}


def convert_command(text):
    [draft] = convert_requests(text).drafts
    return draft


def list_calls(text):
    return [
        (operation["method"], draft.data["base_url"] + operation["path"])
        for draft in convert_requests(text).drafts
        for operation in draft.data["operations"].values()
    ]


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_every_variant_gives_the_same_draft(text):
    assert draft_contract(text) == draft_contract(CLEAN)


def test_a_draft_keeps_names_and_types():
    contract = Contract.parse(draft_contract(CLEAN))
    ticket = contract.operations["post_tickets"]
    assert (contract.base_url, ticket.path) == ("https://api.shop.example", "/v1/tickets")
    assert contract.auth.env == "CALLSHEET_TOKEN_FOR_API_SHOP_EXAMPLE"
    assert ticket.params["properties"] == {
        "a": {"type": ["number", "string"]},
        "b": {"type": "string"},
    }
    assert ticket.body["properties"] == {"note": {"type": "string"}, "n": {"type": "number"}}
    assert ticket.needs_approval and not ticket.idempotency


@pytest.mark.parametrize(
    "arguments",
    [
        "https://a.example -H 'Authorization: Bearer SECRET'",
        "https://a.example -H 'Authorization: SECRET'",
        "https://a.example -H 'Authorization: SECRET more'",
        "https://a.example -H 'X-Shop: SECRET'",
        "https://a.example -H 'X-Auth: SECRET' -H 'X-Copy: SECRET'",
        "https://a.example -H 'Cookie: a=1; sid=SECRET' -u me:pw",
        "https://a.example -b sid=SECRET",
        "https://a.example --oauth2-bearer SECRET",
        "https://a.example -uSECRET:",
        "https://a.example -u SECRET:X",
        "https://me:SECRET@a.example/x",
        "https://me:p/w@SECRET@a.example/x",
        "https://SECRET@a.example/x",
        "https://a.example?key=SECRET&token=SECRET",
        "https://a.example -d client_secret=SECRET",
        "https://a.example -F token=SECRET",
        """https://a.example -d '{"a": [{"password": "SECRET"}]}'""",
        "https://a.example/v3/SECRET",
        "https://a.example/hooks/123/webhook/SECRET/send",
        "https://api.telegram.org/bot123456789:SECRETSECRET/getMe",
        "https://hooks.slack.com/services/T01234567/B01234567/SECRETabcd -d a=1",
    ],
)
def test_a_secret_is_reported_and_written_nowhere(arguments):
    command = "curl " + arguments.replace("SECRET", KEY)
    text = draft_contract(command)
    assert KEY.lower() not in (text + repr(convert_command(command))).lower().replace("_", "")
    assert convert_command(command).secret_locations and "CALLSHEET_" in text
    assert Contract.parse(text).operations


@pytest.mark.parametrize(
    "arguments",
    [
        "https://a.example/users/ann@mail.example/x?to=ann@mail.example -H 'X-To: ann@b.example'",
        """https://a.example -d '{"ann@mail.example": 1, "name": "ann"}' -H 'X-User: ann'""",
        f"https://a.example/files/{KEY}?{KEY}#{KEY} -d {KEY} -H {KEY} -H '{KEY}: 1'",
        f"https://a.example -H 'Content-Type: text/x; k={KEY}' -d ann -x http://ann:{KEY}@p.example",
        f'https://a.example -H "Authorization: Basic $(echo ann:{KEY} | base64)"',
        f"https://a.example -u 'ann:${KEY}' -F 'f=@/home/ann/x'",
        "https://a.example -H 'X-Code: ann12345'",
    ],
)
def test_samples_are_not_kept(arguments):
    text = draft_contract(f"curl {arguments}")
    assert "ann" not in text and KEY.lower() not in text.lower().replace("_", "")
    assert Contract.parse(text).operations


@pytest.mark.parametrize(
    ("placeholder", "variable"),
    [
        ("$OPENAI_API_KEY", "OPENAI_API_KEY"),
        ("${MY_KEY}", "MY_KEY"),
        ("%MY_KEY%", "MY_KEY"),
        ("$env:MY_KEY", "MY_KEY"),
        ("<YOUR-TOKEN>", "CALLSHEET_TOKEN_FOR_API_GITHUB_COM"),
        ("YOUR_API_KEY", "CALLSHEET_TOKEN_FOR_API_GITHUB_COM"),
        ("$(gh auth token)", "CALLSHEET_TOKEN_FOR_API_GITHUB_COM"),
        ("`gh auth token`", "CALLSHEET_TOKEN_FOR_API_GITHUB_COM"),
    ],
)
def test_a_placeholder_is_not_a_secret(placeholder, variable):
    draft = convert_command(
        f'curl https://api.github.com/user -H "Authorization: Bearer {placeholder}"'
    )
    assert (draft.data["auth"]["env"], draft.secret_locations) == (variable, [])


@pytest.mark.parametrize(
    ("url", "base_url", "path"),
    [
        ("$BASE/v1/x/", "${BASE}", "/v1/x/"),
        ("https://a.example/users/:id", "https://a.example", "/users/{id}"),
        ("https://{shop}.a.example/2/me", "https://${CALLSHEET_A_SHOP}.a.example", "/2/me"),
        ("localhost:8000/repos/OWNER/REPO", "http://localhost:8000", "/repos/{owner}/{repo}"),
        ("https://a.example/v1.0/$batch", "https://a.example", "/v1.0/$batch"),
        (
            "https://a.example/bot<token>/x",
            "https://a.example/bot${CALLSHEET_URL_FOR_A_EXAMPLE_TOKEN}",
            "/x",
        ),
        ("https://a.example/v1/orders/7.json", "https://a.example", "/v1/orders/{order_id}.json"),
        ("https://a.example/1/2/3", "https://a.example", "/1/{id}/{id_2}"),
        ("http://[::1]:80/oauth2/me?to=a@b.example", "http://[::1]:80", "/oauth2/me"),
        ("https://a.example:8443/@me", "https://a.example:8443", "/@me"),
    ],
)
def test_placeholders_in_a_url_become_variables_or_arguments(url, base_url, path):
    contract = Contract.parse(draft_contract(f"curl '{url}'"))
    assert (contract.base_url, *(op.path for op in contract.operations.values())) == (
        base_url,
        path,
    )


def test_each_host_gets_a_draft_and_an_anonymous_request_joins_its_host():
    text = f"{CLEAN}\ncurl https://api.shop.example/up && curl https://b.example/x"
    shop, other = (Contract.parse(draft.data) for draft in convert_requests(text).drafts)
    assert [*shop.operations] == ["post_tickets", "get_up"]
    assert shop.operations["get_up"].credential == "none"
    assert (other.base_url, [*other.operations]) == ("https://b.example", ["get_x"])


@pytest.mark.parametrize(
    "template",
    [
        "First {0} and then {1}, please.",
        "Read: `{0}`. Refund: `{1}`.",
        "{0}; {1}",
        'He said "{0}" and she said "{1}".',
        "| read | `{0}` |\n| refund | `{1}` |",
        "```sh\n{0}\n```\nIt's done with:\n```\n{1}\n```",
        "{0} | jq -r .id | xargs -I{{}} {1}",
        '{0} -H "X-Ref: $({1})"',
    ],
)
def test_no_command_is_dropped(template):
    text = template.format("curl https://a.example/orders", "curl -X POST https://b.example/pay")
    assert list_calls(text) == [
        ("GET", "https://a.example/orders"),
        ("POST", "https://b.example/pay"),
    ]
    assert convert_requests(text).unreadable == []


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("curl -X POST https://b.example/pay -H 'X-Open: quote", "quotation mark"),
        ("curl -X PURGE https://b.example/pay", "method"),
        ("curl payments -X POST", "Word 2"),
        ("Then POST https://b.example/pay with the id.", "no curl command"),
        ("### DELETE /orders/{id}", "no curl command"),
        ("The refund goes to https://b.example/pay.", "no method"),
        ("https://a.example/refunds", "no method"),
        ("退款走https://a.example/refunds，金额放在请求体里", "no method"),
        ("Then we send the new address to <https://a.example/orders/17>", "no method"),
        ("GET /x, and the refund goes to `/refunds`", "no method"),
        ("取消订单调/orders/{id}/cancel", "no method"),
        ("Refunds: a.example/v1/refunds", "no method"),
        ("Refunds: {{baseUrl}}/refunds", "no method"),
        ("It edits https://docs.googleapis.com/v1/documents/1:batchUpdate", "no method"),
        ("wget --post-data a=1 https://b.example/pay", "wget"),
        ("http POST b.example/pay a=1", "HTTPie"),
        ("await fetch('https://b.example/pay')", "JavaScript"),
        ("Invoke-RestMethod -Uri https://b.example/pay", "PowerShell"),
        ("requests.post(url)", "Python"),
    ],
)
def test_an_unreadable_request_is_listed_and_the_others_are_kept(line, reason):
    text = f"curl https://a.example/x\n{line}\ncurl 'https://a.example/orders/17'"
    [unreadable] = convert_requests(text).unreadable
    assert unreadable.location == "line 2" and reason in unreadable.reason
    assert list_calls(text) == [
        ("GET", "https://a.example/x"),
        ("GET", "https://a.example/orders/{order_id}"),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "The base URL is https://a.example/api/v1/, or https://sandbox.a.example for tests.",
        "The refund goes to https://a.example/api/v1/refunds.",
        "GET https://a.example/api/v1/orders/{id}",
        "See https://docs.a.example/api/refunds and https://a.example/docs/errors#codes",
        '{"id": 1, "receipt": "https://a.example/receipts/1"}',
        "It handles read/write calls, 60 / minute, and 读/写. Save it in /tmp/out.json.",
    ],
)
def test_a_url_that_names_no_other_call_is_not_listed(line):
    commands = (
        "curl https://a.example/api/v1/orders/17\ncurl https://a.example/api/v1/refunds -d a=1"
    )
    assert convert_requests(f"{commands}\n\n{line}").unreadable == []


def test_two_credentials_for_one_host_get_two_variables():
    command = "curl https://a.example/{0} -H 'Authorization: Bearer {1}'\n"
    text = command.format("x", KEY) + command.format("y", KEY[::-1]) + command.format("z", KEY)
    drafts = [draft.data for draft in convert_requests(text).drafts]
    assert [(data["name"], data["auth"]["env"], [*data["operations"]]) for data in drafts] == [
        ("a", "CALLSHEET_TOKEN_FOR_A_EXAMPLE", ["get_x", "get_z"]),
        ("a-2", "CALLSHEET_TOKEN_2_FOR_A_EXAMPLE", ["get_y"]),
    ]


def test_two_host_placeholders_are_two_hosts():
    drafts = convert_requests("curl {{ordersUrl}}/x\ncurl {{paymentsUrl}}/x").drafts
    assert len({draft.data["base_url"] for draft in drafts}) == 2


def test_two_writes_with_the_same_fields_are_both_kept():
    command = """curl https://a.example/graphql --json '{{"query": "{}"}}'\n"""
    assert (
        len(list_calls(command.format("{ orders }") + command.format("mutation { refund }"))) == 2
    )


@pytest.mark.parametrize("user", [f"{KEY}:X", f"{KEY}:api_token", "$API_KEY:X", "YOUR_API_KEY:x"])
def test_a_key_as_the_user_name_is_the_secret(user):
    draft = convert_command(f"curl -u {user} https://a.example/api_token")
    assert draft.data["auth"]["username_is_secret"]
    assert "the password" not in draft.secret_locations
    assert draft.data["base_url"] == "https://a.example"


def test_a_sample_does_not_narrow_a_number_or_require_a_search_result():
    with serve_stub(lambda _: []) as api:
        text = f"""curl '{api.url}/search?q=2024'\ncurl {api.url}/items --json '{{"price": 10}}'"""
        with Client(Contract.parse(draft_contract(text)), approve=lambda _: True) as client:
            assert client.call("get_search", {"q": "shoes"}).data == []
            assert client.call("post_items", {"body": {"price": 9.99}}).ok


def test_a_browsers_multipart_body_gives_its_parts():
    part = r'--b\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    body = part % ("n", "", "1") + part % ("photo", '; filename="me.png"', "") + "--b--"
    header = "Content-Type: multipart/form-data; boundary=b"
    text = draft_contract(f"curl https://a.example/up -H '{header}' --data-raw $'{body}'")
    upload = Contract.parse(text).operations["post_up"]
    assert [*upload.body["properties"]] == ["n", "photo"]
    assert (upload.encoding, upload.send["body.photo"].style) == ("multipart", "file")


@pytest.mark.parametrize("option", ["-d @", "--json @", "-F f=@", "-H @", "-T ", "-b ", "-K "])
def test_no_local_file_is_read(option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = f"curl https://a.example {option}body.json"
    without_file = draft_contract(command)
    (tmp_path / "body.json").write_text('{"inside": 1}', encoding="utf-8")
    assert draft_contract(command) == without_file


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"\ncurl https://a.example -H 'X-Key: {KEY}", "line 2: A quotation mark"),
        (f"curl https://a.example -H Authorization: Bearer {KEY}", "Word 5 .* quote a value"),
        (f"curl -X {KEY} https://a.example", "method"),
        (f"curl -u {KEY}:", "no URL"),
        (f"curl https://a.example/{KEY} -H", "no value"),
        (f"curl https://a.example:{KEY}/", "The URL is not like"),
        (f"Invoke-WebRequest -Uri https://a.example/{KEY}", "Copy as cURL"),
        (KEY, "not a curl command"),
        ("curl https://a.example -d " + "x" * MAX_CURL_LENGTH, "limit"),
        ("curl https://a.example" + " -s" * 3000, "limit"),
        ("curl https://a.example\n" * 201, "limit"),
    ],
    ids=range(11),
)
def test_an_error_names_the_cause_and_quotes_nothing(text, cause):
    with pytest.raises(ContractError, match=cause) as raised:
        draft_contract(text)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "openapi: 3.1.0\ninfo:\n  description: |\n    curl https://a.example\n",
        "# From curl https://a.example\nname: a\noperations:\n  get: {method: GET, path: /}",
        "  name: a # curl https://a.example\r\n  review: {enforced: true}",
        '{"name": "a", "guide": "Try curl https://a.example"}',
        "curl is a tool, and curl -v shows headers.",
    ],
)
def test_a_document_that_mentions_curl_is_not_a_command(text):
    assert convert_requests(text) is None


@seeded
@given(st.lists(st.text(st.characters(exclude_characters='\n^`"')), max_size=5))
def test_words_that_are_quoted_for_bash_round_trip(words):
    assert split_command(" " + shlex.join(words), 0).words == words


@seeded
@given(st.dictionaries(st.text(), st.text() | st.integers()), st.text())
def test_text_from_the_source_stays_text(body, header):
    words = ["https://a.example", "--json", json.dumps(body), "-H", f"X-Note: {header}"]
    command = f"curl {shlex.join(words)}"
    with contextlib.suppress(ContractError):  # A curly quote may close a real one.
        expected = Contract.parse(convert_command(command).data)
        assert Contract.parse(draft_contract(command)) == expected


PIECES = [*" '\"\\^`$%{}<>[]()@:/?&=#;|\n", " -H ", " -d ", " -F ", " -u ", " -G ", "$'", "a", "1"]
PIECES += ["${A}", "$TOKEN", "\\ud800", "é", "body", "Authorization: ", "/hook/", KEY]


@settings(seeded, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(["", "'", '"']))
def test_any_text_gives_a_draft_that_loads_or_a_clear_error(pieces, quote):
    try:
        texts = draft_contracts(f"curl {quote}https://a.example/{''.join(pieces)}{quote}").texts
    except ContractError as error:
        texts = [str(error)]
    else:
        assert all(Contract.parse(text).operations for text in texts)
    assert KEY not in str(texts)


def test_the_documented_example_is_what_is_drafted():
    page = (Path(__file__).parents[2] / "docs" / "draft.md").read_text(encoding="utf-8")
    command, expected = re.search(r"```sh\n(curl.*?)```.*?```yaml\n(.*?)```", page, re.S).groups()
    assert re.sub(r"(?m)^ *(#.*)?\n", "", draft_contract(command)) == expected


@pytest.mark.parametrize(
    ("options", "expected_scheme"),
    [
        (
            f"--aws-sigv4 aws:amz -u id:{KEY} -H 'X-Amz-Security-Token: $T'",
            "aws-sigv4",
        ),
        (f"--digest -u ann:{KEY}", "digest"),
        (f"""-H 'Authorization: OAuth oauth_nonce="1", oauth_signature="{KEY}"'""", "oauth1"),
        ("--cert client.pem", "mutual-tls"),
        ("--netrc-file logins", "netrc"),
    ],
)
def test_unsupported_scheme_is_neither_basic_nor_anonymous(options, expected_scheme):
    text = f"curl '{URL}' -H '{AUTH}'\ncurl '{URL}' {options}"
    bearer_draft, draft = convert_requests(text).drafts
    assert bearer_draft.data["auth"]["type"] == "bearer"
    assert draft.data["auth"] == {"type": "external", "scheme": expected_scheme}
    assert KEY not in repr(draft) and bool(draft.secret_locations) == (KEY in options)


def test_external_scheme_sends_no_password():
    with serve_stub(lambda _: {"id": 1}) as server:
        contract = Contract.parse(draft_contract(f"curl --digest -u $NAME:$PASS {server.url}/a"))
        with Client(contract, env={"NAME": "ann", "PASS": KEY}) as client:
            assert client.call("get_a").ok
    assert not server.seen[0].headers.get("Authorization")
