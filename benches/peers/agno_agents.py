"""The agent of agents.flow in Agno. It prints the cost of the runs after the first, which warms up."""

import asyncio
import json
import os
import resource
import sys
import time

from agno.agent import Agent
from agno.models.openai import OpenAIChat


async def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


async def main(agents: int, at_once: bool) -> dict[str, float]:
    # With the usual timeout, connecting fails while a thousand runs keep the event loop busy.
    model = OpenAIChat(id="mock-model", base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"], timeout=600)
    agent = Agent(model=model, instructions="You add numbers.", tools=[add], telemetry=False)

    async def run() -> None:
        assert (await agent.arun("Count up with the tool.")).content == "done"

    await run()
    wall, cpu = time.perf_counter(), time.process_time()
    if at_once:
        await asyncio.gather(*(run() for _ in range(agents)))
    else:
        for _ in range(agents):
            await run()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "memory": memory}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(int(sys.argv[1]), "--at-once" in sys.argv))))
