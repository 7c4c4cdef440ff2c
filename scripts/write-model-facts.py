"""Writes facts.json, a model a line, from LiteLLM's wheel. scripts/update-models runs it."""
import datetime
import json
import pathlib
import re
import sys
import zipfile

SOURCE = "litellm/model_prices_and_context_window_backup.json"
NOTICE = datetime.timedelta(days=180)
# Our providers, by LiteLLM's names. Where two give the same model, the later stands.
PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "azure_ai": "foundry",
    "bedrock_mantle": "bedrock",
    "cohere_chat": "cohere",
    "deepseek": "deepseek",
    "gemini": "gemini",
    "groq": "groq",
    "mistral": "mistral",
    "openai": "openai",
    "vertex_ai-language-models": "vertex",
    "vertex_ai": "vertex",
    "vertex_ai-anthropic_models": "vertex",
    "xai": "xai",
}
PRICES = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]


def price(row):
    """Dollars for a million tokens. The source writes zero for some prices that it does not know."""
    if not row.get(PRICES[0]) or PRICES[1] not in row:
        return None
    last = max(i for i, field in enumerate(PRICES) if row.get(field) or i < 2)
    return [round(row.get(field, row[PRICES[0]]) * 1e6, 6) for field in PRICES[: last + 1]]


def long_price(row):
    for field in row:
        above = re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", field)
        if above and price(row):
            factors = [row.get(base + above[1], row[base]) / row[base] for base in PRICES[:2]]
            return [int(above[2]) * 1000] + [round(factor, 4) for factor in factors]


def efforts(row):
    """Whether each of our efforts is taken, where the source says."""
    levels = row.get("reasoning_effort_levels")
    words = {"off": "none", "low": "low", "medium": "medium", "high": "high"}
    said = {ours: word in levels if levels else row.get(f"supports_{word}_reasoning_effort") for ours, word in words.items()}
    return {effort: taken for effort, taken in said.items() if taken is not None}


def facts(row):
    found = {
        "context": row.get("max_input_tokens") and int(row["max_input_tokens"]),
        "max_output": row.get("max_output_tokens") and int(row["max_output_tokens"]),
        "price": price(row),
        "long": long_price(row),
        "takes": efforts(row),
        "responses_only": row["mode"] == "responses",
        "openai_path": row.get("use_openai_responses_path"),
        "retires": row.get("deprecation_date"),
    }
    return {field: value for field, value in found.items() if value}


def main(wheel, folder):
    table, models = json.loads(zipfile.ZipFile(wheel).read(SOURCE)), {}
    for theirs, ours in PROVIDERS.items():
        for key, row in sorted(table.items()):
            name = key.removeprefix(theirs.split("-")[0] + "/")
            regional = "/" in name and ours != "groq"
            if row.get("litellm_provider") == theirs and row.get("mode") in ("chat", "responses") and not regional:
                models[f"{ours}/{name}"] = facts(row)
    version = wheel.name.split("-")[1]
    source = {"name": "LiteLLM", "version": version, "licence": "MIT", "read": str(datetime.date.today())}
    lines = [f"{json.dumps(id)}:{json.dumps(row, separators=(',', ':'))}" for id, row in sorted(models.items())]
    (folder / "facts.json").write_text('{\n"source":%s,\n%s\n}\n' % (json.dumps(source), ",\n".join(lines)))
    print(f"{len(models)} models from LiteLLM {version}")

    soon, stale = str(datetime.date.today() + NOTICE), []
    for rules in sorted(folder.glob("*.lua")):
        default = re.search(r'^  default = "(.*)"', rules.read_text(), re.M)
        if default and rules.stem in PROVIDERS.values():
            row = models.get(f"{rules.stem}/{default[1]}")
            if row is None or row.get("retires", "9999") < soon:
                stale.append(f"{rules.name}: choose a default other than {default[1]}")
    sys.exit("\n".join(stale) or None)


main(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]))
