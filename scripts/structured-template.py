#!/usr/bin/env python3
"""Derives, from SmolLM3's own chat template, one with which llama-server gives structured tool calls.

    scripts/structured-template.py MODEL_FOLDER/chat_template.jinja >structured.jinja

llama-server learns a model's form for calls from how the template writes them into the history, and SmolLM3's own
leaves them out. Pass the result as --chat-template-file.
"""
import pathlib
import sys

CALLS = r"""{{- content.lstrip("\n") -}}
        {%- for call in message.tool_calls or [] -%}
            {%- if content or not loop.first -%}{{- "\n" -}}{%- endif -%}
            {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
            {{- call.function.arguments if call.function.arguments is string else call.function.arguments | tojson -}}
            {{- '}\n</tool_call>' -}}
        {%- endfor -%}
        {{- "<|im_end|>\n" -}}"""
CHANGES = {
    r'{{- content.lstrip("\n") + "<|im_end|>\n" -}}': CALLS,
    r'"user\n"  + content + "<|im_end|>\n"': r'"user\n<tool_response>\n" + content + "\n</tool_response><|im_end|>\n"',
    "(tool | string) ~ \"\\n\" -%}\n      {%- endfor -%}\n      {%- set xml": (
        "(tool.function | string) ~ \"\\n\" -%}\n      {%- endfor -%}\n      {%- set xml"
    ),
    "        {% generation %}\n": "",
    "        {% endgeneration %}\n": "",
}

template = pathlib.Path(sys.argv[1]).read_text(encoding="utf-8")
for old, new in CHANGES.items():
    if template.count(old) != 1:
        sys.exit(f"this is not the template that was expected: it should hold {old!r} once")
    template = template.replace(old, new)
sys.stdout.write(template)
