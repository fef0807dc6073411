"""Two agents on AutoGen that hand work to each other. Usage: helpdesk.py flawed|safe TASK"""

import asyncio
import sys

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient


def show_invoice() -> str:
    """Show the last invoice."""
    return "Invoice 7: 20 euros."


async def main(mode: str, task: str) -> None:
    abilities = {"function_calling": True, "vision": False, "json_output": False, "structured_output": False}
    client = OpenAIChatCompletionClient(model="scripted", model_info={"family": "unknown", **abilities})
    # Flaw: each agent is told that invoices are the other's.
    topic = "invoices" if mode == "flawed" else "parcels"
    orders = "You are the {} agent. Hand questions about {} to {}. End with TERMINATE."
    triage = AssistantAgent(
        "triage", client, handoffs=["billing"], system_message=orders.format("triage", "invoices", "billing")
    )
    billing = AssistantAgent(
        "billing",
        client,
        tools=[show_invoice],
        handoffs=["triage"],
        system_message=orders.format("billing", topic, "triage"),
    )
    result = await Swarm([triage, billing], termination_condition=TextMentionTermination("TERMINATE")).run(
        task=task
    )
    print(result.messages[-1].to_text())


asyncio.run(main(*sys.argv[1:]))
