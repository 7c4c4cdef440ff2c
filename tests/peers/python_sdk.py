"""The Python SDK's HippoClient against `hippo memory serve`. usage: python_sdk.py HIPPO [UNITTEST OPTION...]"""

import asyncio
import datetime
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import httpx
from hippodb_agent import FabricNotFoundError
from hippodb_agent.memory.client import HippoClient

HIPPO = sys.argv.pop(1)
OWNER, READER = "owner-key-for-this-check", "reader-key-for-this-check"
KEYS = f"""
- {{key: {OWNER}, scopes: ["fabric:read", "fabric:write", "fabric:delete"]}}
- {{key: {READER}, scopes: ["fabric:read"]}}
"""


def kiln(state, **fields):
    return {"label": "Blue kiln", "facts": [{"attribute": "state", "value": state}], **fields}


def reached(thought):
    return [path.concepts[-1] for path in thought.paths]


class Client(unittest.IsolatedAsyncioTestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "keys.yaml").write_text(KEYS)
        command = [HIPPO, "memory", "serve", "--data", folder, "--listen", "127.0.0.1:0", "--keys", folder / "keys.yaml"]
        server = cls.enterClassContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}))
        cls.addClassCleanup(server.terminate)
        cls.url = server.stdout.readline().split()[-1]

    def connect(self, key):
        client = HippoClient(base_url=self.url, fabric=self._testMethodName, api_key=key)
        self.addAsyncCleanup(client.close)
        return client

    async def asyncSetUp(self):
        self.hippo = self.connect(OWNER)
        await self.hippo.create_fabric()

    async def assert_status(self, status, call):
        with self.assertRaises(httpx.HTTPStatusError) as raised:
            await call
        self.assertEqual(status, raised.exception.response.status_code)

    async def test_fabrics(self):
        self.assertEqual("ok", (await self.hippo.health())["status"])
        self.assertIn("test_fabrics", [fabric["name"] for fabric in await self.hippo.list_fabrics()])
        self.assertIn("Concepts: 0", await self.hippo.manifest())
        self.assertEqual("test_fabrics", (await self.hippo.delete_fabric())["deleted"])
        with self.assertRaises(FabricNotFoundError):
            await self.hippo.think("anything")

    async def test_keys(self):
        await self.assert_status(401, self.connect("a-key-that-is-not-listed").stats())
        await self.assert_status(403, self.connect(READER).link("a", "b"))
        self.assertEqual(0, (await self.connect(READER).stats())["concepts"])

    async def test_facts_now_and_then(self):
        self.assertEqual("PENDING", (await self.hippo.ingest([kiln("firing")])).identity_status)
        await asyncio.sleep(0.01)
        before = datetime.datetime.now(datetime.UTC).isoformat()
        await asyncio.sleep(0.01)
        written = await self.hippo.ingest([kiln("cooling")])
        self.assertEqual(("Blue kiln", 1, 1), (written.concept, written.facts_set, written.facts_superseded))
        self.assertIn("cooling", (await self.hippo.think("Blue kiln")).prompt)
        then = await self.hippo.think("Blue kiln", as_of=before)
        self.assertIn("firing", then.prompt)
        self.assertIn("caveat", then.as_of)
        self.assertEqual([], (await self.hippo.think("Blue kiln", as_of="2020-01-01")).paths)
        self.assertEqual("firing", (await self.hippo.facts("state"))["facts"][0]["previousValue"])
        self.assertEqual(2, len((await self.hippo.versions("Blue kiln"))["history"]))
        answer = await self.hippo.query("What is the state of the blue kiln?")
        self.assertTrue(answer.has_results)
        self.assertIn("cooling", answer.formatted)

    async def test_edges_and_plans(self):
        await self.hippo.link("throw", "dry", 0.9, edge_type="PRECEDES")
        await self.hippo.link("dry", "fire", 0.9, edge_type="PRECEDES")
        await self.hippo.link("kiln", "oven", edge_type="IS_A")
        self.assertEqual(["throw", "dry", "fire"], reached(await self.hippo.think("throw")))
        self.assertEqual(["dry", "throw"], reached(await self.hippo.think("dry", temporal_direction="BACKWARD")))
        planned = await self.hippo.think("throw", plan="exact > spread(1)")
        self.assertEqual(("resolve_exact > spread(1)", ["throw", "dry"]), (planned.plan, reached(planned)))
        await self.assert_status(400, self.hippo.think("throw", plan="leap"))
        self.assertEqual(1, (await self.hippo.delete_edge("kiln", "oven"))["inversesRemoved"])
        await self.assert_status(404, self.hippo.delete_edges([{"from": "throw", "to": "nobody"}]))
        await self.hippo.delete_edge_by_id((await self.hippo.graph())["edges"][0]["id"])
        self.assertEqual(1, len((await self.hippo.graph())["edges"]))

    async def test_concepts(self):
        label = "C++/CLI café 100%"
        self.assertEqual(label, (await self.hippo.learn(label, type="TOPIC", tags=["code"]))["label"])
        await self.hippo.update_concept(label, description="A dialect for managed code")
        self.assertEqual("A dialect for managed code", (await self.hippo.inspect(label))["description"])
        await self.assert_status(404, self.hippo.inspect("nothing"))
        self.assertEqual(1, (await self.hippo.list_concepts(types=["topic"], tags=["code"]))["total"])
        self.assertEqual(label, (await self.hippo.semantic_search("managed dialect"))["results"][0]["label"])
        self.assertEqual(1, len(await self.hippo.search("dialect")))
        self.assertEqual(label, (await self.hippo.recent_ingests())[0].label)

    async def test_timeline_and_clusters(self):
        event = {"date": "2026-02-04", "event": "Kiln relined"}
        await self.hippo.ingest([kiln("cold", timeline=[event], clusters=[{"id": "gear", "weight": 0.8}])])
        await self.hippo.log_event("opened", "Open day", description="Visitors came")
        self.assertEqual("Kiln relined", (await self.hippo.query_timeline("2026-02-01", "2026-02-31"))["events"][0]["event"])
        self.assertEqual(1, len((await self.hippo.timeline("relined"))["events"]))
        self.assertIn("gear", str(await self.hippo.list_clusters()))
        self.assertIn("Blue kiln", reached(await self.hippo.think("_cluster:gear")))
        self.assertIn("Blue kiln", reached(await self.hippo.think("Kiln relined")))

    async def test_conversations(self):
        for request in ["one", "two", "three"]:
            await self.hippo.log_conversation(request, "ok", score=80, session_id="s")
        await self.hippo.log_conversation("four", None, llm_replied=False, score=0)
        page = await self.hippo.get_conversations(limit=2, min_score=30)
        self.assertEqual(["two", "three"], [entry["request"] for entry in page["conversations"]])

    async def test_conflicts(self):
        await self.hippo.ingest([kiln("cold", id="first"), kiln("hot", id="second")])
        [conflict] = await self.hippo.list_conflicts()
        self.assertEqual(["state"], (await self.hippo.get_conflict(conflict.id)).conflicting_keys)
        self.assertIsNone(await self.hippo.get_conflict("none"))
        await self.hippo.resolve_conflict(conflict.id, kept_id="first", reason="the same kiln")
        self.assertEqual("MERGE", (await self.hippo.identity_log())[0].action)
        self.assertEqual(1, (await self.hippo.identity_status()).superseded_by)
        await self.hippo.stop_identity_scheduler()
        await self.hippo.start_identity_scheduler()


unittest.main()
