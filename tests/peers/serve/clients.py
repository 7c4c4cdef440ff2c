"""The official openai and mcp clients, OTLP's own schema and an OpenAPI validator, against the server of rig.lua."""

import asyncio
import base64
import json
import os
import pathlib
import time
import urllib.request

import mcp
import openai
import pydantic
import yaml
from google.protobuf import json_format
from openapi_spec_validator import validate
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

URL = os.environ["URL"]


class Place(pydantic.BaseModel):
    city: str


def user(content):
    return [{"role": "user", "content": content}]


def refused(error_type, **request):
    try:
        openai.OpenAI(base_url=URL + "/v1", api_key="unused").chat.completions.create(**request)
    except error_type as error:
        return error
    raise AssertionError(f"no {error_type.__name__}")


def check_openai():
    client = openai.OpenAI(base_url=URL + "/v1", api_key="unused", _strict_response_validation=True)
    assert [model.id for model in client.models.list()] == ["shop"]
    whole = client.chat.completions.create(model="shop", messages=user("Which orders are late?"))
    assert whole.choices[0].message.content.startswith("Five orders") and whole.usage.prompt_tokens == 3680
    usage = {"include_usage": True}
    with client.chat.completions.stream(model="shop", messages=user("Are any late?"), stream_options=usage) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == whole.choices[0].message.content and streamed.usage == whole.usage
    parsed = client.chat.completions.parse(model="shop", messages=user("In JSON"), response_format=Place)
    assert parsed.choices[0].message.parsed == Place(city="Lyon")
    picture = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    seen = client.chat.completions.create(model="shop", messages=user(picture), reasoning_effort="high")
    assert seen.choices[0].message.content == "I see an image, with effort high."
    assert refused(openai.NotFoundError, model="other", messages=user("Hi")).code == "not_found"
    assert refused(openai.PermissionDeniedError, model="shop", messages=user("Hi"), user="ann").code == "forbidden"
    print("ok openai", openai.__version__)


async def check_mcp():
    stdio = mcp.StdioServerParameters(command=os.environ["HIPPO"], args=["mcp", os.environ["AGENT"]])
    for transport, server in [("http", lambda: URL + "/mcp"), ("stdio", lambda: mcp.stdio_client(stdio))]:
        for mode, revision in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
            async with mcp.Client(server(), mode=mode) as client:
                assert client.protocol_version == revision, client.protocol_version
                names = [tool.name for tool in (await client.list_tools()).tools]
                assert names == ["shop", "order_get", "order_list", "order_refund"], names
                order = await client.call_tool("order_get", {"id": "1042"})
                assert order.structured_content["item"] == "Espresso machine"
                assert (await client.call_tool("order_refund", {"id": "1042", "amount": 900})).is_error
                answer = await client.call_tool("shop", {"message": "Which orders are late?"})
                assert answer.content[0].text.startswith("Five orders")
            print("ok mcp", transport, revision)


def check_traces():
    time.sleep(1)
    names = set()
    for path in pathlib.Path(os.environ["COLLECTED"]).glob("*.json"):
        body = json.loads(path.read_text())
        for span in body["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            # Ids in hex are where OTLP's JSON departs from Protobuf's own.
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
        for span in json_format.ParseDict(body, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans:
            assert len(span.trace_id) == 16 and 0 < span.start_time_unix_nano <= span.end_time_unix_nano
            names.add(span.name)
    assert {"invoke_agent shop", "chat gpt-5-mini", "execute_tool order_list"} <= names, names
    print("ok otlp")


check_openai()
asyncio.run(check_mcp())
check_traces()
validate(yaml.safe_load(urllib.request.urlopen(URL + "/openapi.yaml")))
print("ok openapi")
