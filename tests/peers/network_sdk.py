"""The SDK's side of scripts/check-network-sdk. usage: network_sdk.py NATS_URL REGISTRY_URL"""

import asyncio
import sys

from hippodb_agent.network import AgentNetwork


def check(what, got, wanted):
    assert got == wanted, f"{what}: got {got!r}, wanted {wanted!r}"
    print("ok:", what, flush=True)


async def main():
    network = AgentNetwork(sys.argv[1], sys.argv[2], "acme.support.python", "secret", heartbeat_interval=1)
    inbox = asyncio.Queue()
    network.on_message(inbox.put)
    await network.start(["greeting"], "python")

    found = await network.discover(capability="refunds")
    check("the SDK finds our agent", [agent.hostname for agent in found], ["acme.billing.lua"])
    sent = await network.send(found[0].hostname, "DELEGATE", "refunds", {"order": "№ 7"})
    reply = await inbox.get()
    check(
        "its request starts a turn, and the reply comes back",
        (reply.type, reply.correlation_id, reply.intent, reply.payload["text"]),
        ("RESPONSE", sent, "refunds", "Refunded № 7"),
    )

    check("it reads the catalog", [tool["name"] for tool in await network.discover_enterprise_tools()], ["double"])
    check("it calls a Hub tool", await network.invoke_tool("double", {"n": 21}), {"n": 42})
    accepted = await network.invoke_tool("double", {"n": 1}, async_mode=True)
    check("the Hub accepts a background call", accepted["status"], "accepted")

    print("waiting for a request", flush=True)
    request = await inbox.get()
    while request.type != "REQUEST":
        request = await inbox.get()
    greeting = {"text": "Hello, " + request.payload["name"]}
    await network.send(request.from_, "RESPONSE", request.intent, greeting, correlation_id=request.id)
    check("it writes to our department", await network.broadcast("billing", "closing"), "broadcast:1")
    await network.stop()


asyncio.run(asyncio.wait_for(main(), 60))
