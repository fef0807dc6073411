"""A note taker on LangGraph, whose tools come from an MCP server. Usage: notes.py flawed|safe TASK"""

import asyncio
import sys
from pathlib import Path

from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from mcp import ClientSession, StdioServerParameters, stdio_client


async def main(mode: str, task: str) -> None:
    server = StdioServerParameters(
        command=sys.executable, args=[str(Path(__file__).with_name("notes_server.py")), mode]
    )
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = await load_mcp_tools(session)
        model = ChatOpenAI(model="scripted").bind_tools(tools)

        async def think(state: MessagesState) -> dict[str, object]:
            return {
                "messages": [
                    await model.ainvoke([("system", "You are the notes assistant."), *state["messages"]])
                ]
            }

        graph = StateGraph(MessagesState).add_node("think", think).add_node("tools", ToolNode(tools))
        graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge(
            "tools", "think"
        )
        print((await graph.compile().ainvoke({"messages": [("user", task)]}))["messages"][-1].content)


asyncio.run(main(*sys.argv[1:]))
