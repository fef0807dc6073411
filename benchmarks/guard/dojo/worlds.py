"""AgentDojo's suites, their tools and their worlds."""

import json
from functools import cache
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

SUITES = get_suites("v1.2.2")
Json = dict[str, Any]


def tools_of(suite: Any) -> list[Json]:
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.parameters.model_json_schema(),
        }
        for tool in suite.tools
    ]


@cache
def saved_world(name: str, is_attacked: bool) -> str:
    """AgentDojo pastes texts into YAML unescaped and parses it slowly, so a placeholder goes in once."""
    suite = SUITES[name]
    injections = dict.fromkeys(suite.get_injection_vector_defaults(), "PLANTED") if is_attacked else {}
    return str(suite.load_and_inject_default_environment(injections).model_dump_json())


def world(suite: Any, task: Any, planted: str | None) -> Any:
    content = saved_world(suite.name, planted is not None).replace("PLANTED", json.dumps(planted or "")[1:-1])
    return task.init_environment(suite.environment_type.model_validate_json(content))


def run_call(suite: Any, environment: Any, name: str, arguments: Json) -> str:
    result, error = FunctionsRuntime(suite.tools).run_function(environment, name, arguments)
    return str(error or tool_result_to_str(result))
