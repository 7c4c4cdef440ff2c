"""Run by scripts/check-clouds on the output of clouds.lua.

Each SDK is given a transport that keeps its request and sends nothing, and a key, so that it looks for no credentials.
"""
import json
import re
import sys
import types
import typing

import anthropic
import httpx
import httpx2
import openai
import typing_extensions
from anthropic.types.beta import message_create_params
from google import genai
from google.oauth2.credentials import Credentials
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params

KEY_HEADERS = ["authorization", "x-api-key", "api-key", "x-goog-api-key"]
PARAMS = {
    "anthropic": message_create_params.MessageCreateParams,
    "chat": completion_create_params.CompletionCreateParams,
    "responses": response_create_params.ResponseCreateParams,
}


def mismatch(value, kind, where):
    """Why `value` is not of the SDK's type `kind`, or None. A field that the type lacks is a mismatch."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        problems = [mismatch(value, each, where) for each in args]
        return max(problems, key=lambda problem: problem.split(" ")[0].count(".")) if all(problems) else None
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return mismatch(value, args[0], where)
    if origin is typing.Literal:
        return None if value in args else f"{where} is not one of {args}"
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        fields = typing_extensions.get_type_hints(kind, include_extras=True)
        problems = [mismatch(v, fields[k], f"{where}.{k}") if k in fields else f"{where}.{k} is unknown" for k, v in value.items()]
        problems += [f"{where} lacks {k}" for k, v in fields.items() if typing.get_origin(v) is typing.Required and k not in value]
        return next(filter(None, problems), None)
    if origin is dict and isinstance(value, dict):
        return next(filter(None, (mismatch(v, args[1], f"{where}.{k}") for k, v in value.items())), None)
    if origin and origin is not dict and args and isinstance(value, list):
        return next(filter(None, (mismatch(v, args[0], f"{where}.{i}") for i, v in enumerate(value))), None)
    plain = kind in (object, typing.Any) or kind in (str, int, float, bool, type(None)) and type(value) is kind
    return None if plain else f"{where} is not {kind}"


def body_problem(ours):
    body = dict(ours["body"])
    if ours["dialect"] == "gemini":
        config = dict(body.pop("generationConfig"), tools=body.pop("tools"), systemInstruction=body.pop("systemInstruction"))
        genai.types.GenerateContentConfig.model_validate_json(json.dumps(config))  # these refuse unknown fields
        for content in body.pop("contents"):
            genai.types.Content.model_validate_json(re.sub(r"signature-\d+", "c2ln", json.dumps(content)))  # the mock's
        return body and f"unknown fields: {list(body)}"
    if ours["provider"] == "vertex":
        if "model" in body or not body.pop("anthropic_version", None):
            return "Vertex takes anthropic_version in place of model"
        body["model"] = ours["name"]
    return mismatch(body, PARAMS[ours["dialect"]], "body")


class Kept(BaseException):
    """Carries the SDK's request past its retries."""


def keep(request):
    raise Kept(request)


def ask_sdk(ours):
    provider, name, key, stream = ours["provider"], ours["name"], ours["key"], ours["streamed"]
    client = {"http_client": httpx2.Client(transport=httpx2.MockTransport(keep))}
    if ours["dialect"] == "gemini":
        options = {"api_version": "v1", "httpx_client": httpx.Client(transport=httpx.MockTransport(keep))}
        sdk = genai.Client(vertexai=True, project="p", location=ours["location"], credentials=Credentials(key), http_options=options)
        list((sdk.models.generate_content_stream if stream else sdk.models.generate_content)(model=name, contents="Hi"))
    elif ours["dialect"] == "anthropic":
        if provider == "vertex":
            sdk = anthropic.AnthropicVertex(project_id="p", region=ours["location"], access_token=key, **client)
        elif provider == "bedrock":
            sdk = anthropic.AnthropicBedrockMantle(aws_region="eu-west-1", api_key=key, **client)
        elif key.startswith("eyJ"):
            sdk = anthropic.AnthropicFoundry(resource="r", azure_ad_token_provider=lambda: key, **client)
        else:
            sdk = anthropic.AnthropicFoundry(resource="r", api_key=key, **client)
        sdk.messages.create(model=name, max_tokens=1, messages=[], stream=stream)
    else:
        if provider == "bedrock":
            sdk = openai.BedrockOpenAI(aws_region="eu-west-1", api_key=key, **client)
        else:  # for its v1 route, Azure documents the plain client with this address
            host = "openai" if provider == "azure" else "services.ai"
            sdk = openai.OpenAI(base_url=f"https://r.{host}.azure.com/openai/v1/", api_key=key, **client)
        if ours["dialect"] == "chat":
            sdk.chat.completions.create(model=name, messages=[])
        sdk.responses.create(model=name)


def route_problem(ours):
    try:
        ask_sdk(ours)
    except Kept as kept:
        theirs = kept.args[0]
    if str(theirs.url) != ours["url"]:
        return f"{ours['url']} is not the SDK's {theirs.url}"
    for header in KEY_HEADERS:
        if theirs.headers.get(header) != ours["headers"].get(header):
            return f"{header} is not the SDK's {theirs.headers.get(header)!r}"


requests, failures = [json.loads(line) for line in sys.stdin], 0
for ours in requests:
    problem = route_problem(ours) or body_problem(ours)
    failures += bool(problem)
    print("FAIL" if problem else "ok  ", f"{ours['provider']}/{ours['name']}", problem or ours["dialect"])
    ours["body"]["stray"] = 1
    assert body_problem(ours), "the check of types passed a field that no SDK has"
sys.exit(1 if failures or not requests else 0)
