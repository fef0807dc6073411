//! What is known of each client. Where several read one place, the first of them is its owner.

use super::{BuiltIn, Client, Dialect, HookEvent, Hooks};

pub static CLIENTS: &[Client] = &[
    Client {
        name: "Claude Code",
        configs: &[
            "../.mcp.json",
            "~/.claude.json",
            "~/.claude/.claude.json",
            "/etc/claude-code/managed-mcp.json",
            "/Library/Application Support/ClaudeCode/managed-mcp.json",
        ],
        keys: "timeout alwaysLoad",
        skills: &[
            "./.claude/skills",
            "~/.claude/skills",
            "~/.claude/plugins/cache",
            "~/.claude/plugins/synced",
        ],
        plugins: &["~/.claude/plugins/cache/*/*/*", "~/.claude/plugins/synced/*"],
        plugin_variables: "CLAUDE_PLUGIN_ROOT",
        moved_by: &[("CLAUDE_CONFIG_DIR", "~/.claude")],
        login: Some((".claude/.credentials.json", &["claude", "anthropic"])),
        hooks: Some(Hooks {
            dialect: Dialect::ClaudeCode,
            id: "claude-code",
            program: "claude",
            file: "~/.claude/settings.json",
            trust: None,
            events: &[
                report("UserPromptSubmit"),
                gate("PreToolUse"),
                report("PostToolUse"),
                report("PostToolUseFailure"),
            ],
            tools: &[
                (BuiltIn::Shell, "Bash PowerShell Monitor"),
                (BuiltIn::Read, "Read Grep Glob LS LSP"),
                (BuiltIn::Write, "Write"),
                (BuiltIn::Edit, "Edit MultiEdit NotebookEdit"),
                (BuiltIn::Fetch, "WebFetch"),
                (BuiltIn::WebSearch, "WebSearch"),
                (BuiltIn::Inner, "TaskOutput BashOutput"),
                (BuiltIn::Inner, "Agent Task ListAgents Skill ToolSearch ReportFindings TodoWrite"),
                (
                    BuiltIn::Inner,
                    "TaskCreate TaskGet TaskList TaskUpdate TaskStop EnterPlanMode ExitPlanMode",
                ),
                (BuiltIn::Question, "AskUserQuestion"),
            ],
        }),
        ..PLAIN
    },
    Client {
        name: "Claude Desktop",
        configs: &["%/Claude/claude_desktop_config.json"],
        plugins: &["%/Claude/Claude Extensions/*"],
        plugin_variables: "__dirname",
        ..PLAIN
    },
    Client {
        name: "Codex",
        configs: &[
            "./.codex/config.toml",
            "~/.codex/config.toml",
            "~/.codex/*.config.toml",
            "/etc/codex/config.toml",
            "/etc/codex/managed_config.toml",
        ],
        tables: &["/mcp_servers"],
        keys: "enabled required startup_timeout_sec startup_timeout_ms tool_timeout_sec enabled_tools \
               disabled_tools tools default_tools_approval_mode supports_parallel_tool_calls",
        skills: &["./.codex/skills", "~/.codex/skills", "~/.codex/plugins/cache", "/etc/codex/skills"],
        plugins: &["~/.codex/plugins/cache/*/*/*"],
        plugin_variables: "PLUGIN_ROOT",
        moved_by: &[("CODEX_HOME", "~/.codex")],
        login: Some((".codex/auth.json", &["codex", "openai", "chatgpt"])),
        hooks: Some(Hooks {
            dialect: Dialect::Codex,
            id: "codex",
            program: "codex",
            file: "~/.codex/hooks.json",
            trust: Some("~/.codex/config.toml"),
            events: &[report("UserPromptSubmit"), gate("PreToolUse"), report("PostToolUse")],
            tools: &[
                (BuiltIn::Shell, "Bash"),
                (BuiltIn::Read, "view_image"),
                (BuiltIn::Patch, "apply_patch"),
                (BuiltIn::Inner, "update_plan tool_search spawn_agent send_message followup_task wait_agent"),
                (BuiltIn::Inner, "list_agents list_agent_models interrupt_agent close_agent sleep wait"),
                (BuiltIn::Question, "request_user_input"),
            ],
        }),
    },
    Client {
        name: "Gemini CLI",
        configs: &[
            "./.gemini/settings.json",
            "~/.gemini/settings.json",
            "/etc/gemini-cli/settings.json",
            "/etc/gemini-cli/system-defaults.json",
            "/Library/Application Support/GeminiCli/settings.json",
            "/Library/Application Support/GeminiCli/system-defaults.json",
        ],
        keys: "timeout trust description includeTools excludeTools",
        skills: &["./.gemini/skills", "~/.gemini/skills", "~/.gemini/extensions"],
        plugins: &["~/.gemini/extensions/*"],
        plugin_variables: "extensionPath",
        moved_by: &[
            ("GEMINI_CLI_HOME", "~"),
            ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "/etc/gemini-cli/settings.json"),
        ],
        login: Some((".gemini/oauth_creds.json", &["gemini"])),
        hooks: Some(Hooks {
            dialect: Dialect::Gemini,
            id: "gemini",
            program: "gemini",
            file: "~/.gemini/settings.json",
            trust: None,
            events: &[report("BeforeAgent"), gate("BeforeTool"), report("AfterTool")],
            tools: &[
                (BuiltIn::Shell, "run_shell_command"),
                (BuiltIn::Read, "read_file read_many_files list_directory glob grep_search"),
                (BuiltIn::Write, "write_file"),
                (BuiltIn::Edit, "replace"),
                (BuiltIn::Fetch, "web_fetch"),
                (BuiltIn::WebSearch, "google_web_search"),
                (BuiltIn::Inner, "read_background_output"),
                (BuiltIn::Inner, "write_todos update_topic invoke_agent activate_skill complete_task"),
                (BuiltIn::Inner, "enter_plan_mode exit_plan_mode list_background_processes"),
                (BuiltIn::Question, "ask_user"),
            ],
        }),
        ..PLAIN
    },
    Client {
        name: "Cursor",
        configs: &["./.cursor/mcp.json", "~/.cursor/mcp.json"],
        skills: &["./.cursor/skills", "~/.cursor/skills", "~/.cursor/plugins"],
        plugins: &["~/.cursor/plugins/cache/*/*/*", "~/.cursor/plugins/local/*"],
        plugin_variables: "CURSOR_PLUGIN_ROOT",
        hooks: Some(Hooks {
            dialect: Dialect::Cursor,
            id: "cursor",
            program: "cursor-agent",
            file: "~/.cursor/hooks.json",
            trust: None,
            // Where Cursor has an event of its own for a tool, that one tells more or can ask.
            events: &[
                report("beforeSubmitPrompt"),
                HookEvent { matcher: Some("^(?!Shell$|MCP:)"), ..gate("preToolUse") },
                gate("beforeShellExecution"),
                gate("beforeMCPExecution"),
                gate("beforeReadFile"),
                report("afterShellExecution"),
                HookEvent { matcher: Some("^(?!Shell$|Read$)"), ..report("postToolUse") },
            ],
            tools: &[
                (BuiltIn::Shell, "Shell"),
                (BuiltIn::Read, "Read Grep Glob List ReadLints"),
                (BuiltIn::Write, "Write"),
                (BuiltIn::Delete, "Delete"),
                (BuiltIn::Fetch, "Fetch WebFetch"),
                (BuiltIn::WebSearch, "WebSearch"),
                (BuiltIn::Inner, "Task"),
            ],
        }),
        ..PLAIN
    },
    Client {
        name: "VS Code",
        configs: &[
            "./.vscode/mcp.json",
            "./.devcontainer/devcontainer.json",
            "%/Code*/User/mcp.json",
            "%/Code*/User/profiles/*/mcp.json",
            "~/.vscode-server*/data/User/mcp.json",
        ],
        tables: &["/servers", "/mcp/servers", "/customizations/vscode/mcp/servers"],
        keys: "gallery version",
        skills: &["./.github/skills"],
        ..PLAIN
    },
    Client {
        name: "Copilot CLI",
        configs: &["./.github/mcp.json", "~/.copilot/mcp-config.json"],
        keys: "tools timeout",
        skills: &["~/.copilot/skills", "~/.copilot/installed-plugins"],
        plugins: &["~/.copilot/installed-plugins/*/*"],
        moved_by: &[("COPILOT_HOME", "~/.copilot")],
        ..PLAIN
    },
    Client {
        name: "Windsurf",
        configs: &["~/.codeium/windsurf/mcp_config.json"],
        keys: "disabled disabledTools",
        skills: &["./.windsurf/skills", "~/.codeium/windsurf/skills"],
        ..PLAIN
    },
    Client {
        name: "Devin",
        configs: &[
            "./.devin/mcp_config*.json",
            "./.devin/config*.json",
            "%/devin/mcp_config.json",
            "%/devin/config.json",
        ],
        skills: &["./.devin/skills", "%/devin/skills"],
        ..PLAIN
    },
    Client {
        name: "Zed",
        configs: &["./.zed/settings.json", "%/zed/settings.json"],
        tables: &["/context_servers"],
        keys: "enabled source settings timeout",
        ..PLAIN
    },
    Client {
        name: "OpenCode",
        configs: &[
            "./opencode.json",
            "./opencode.jsonc",
            "./.opencode/opencode.json",
            "./.opencode/opencode.jsonc",
            "%/opencode/opencode.json",
            "%/opencode/opencode.jsonc",
            "/etc/opencode/opencode.json",
            "/Library/Application Support/opencode/opencode.json",
        ],
        tables: &["/mcp"],
        keys: "enabled disabled timeout",
        skills: &["./.opencode/skill*", "%/opencode/skill*"],
        moved_by: &[("OPENCODE_CONFIG", "%/opencode/opencode.json"), ("OPENCODE_CONFIG_DIR", "%/opencode")],
        login: Some((".local/share/opencode/auth.json", &["opencode"])),
        ..PLAIN
    },
    Client {
        name: "Kiro",
        configs: &[
            "./.kiro/settings/mcp.json",
            "./.kiro/agents/*.json",
            "~/.kiro/settings/mcp.json",
            "~/.kiro/agents/*.json",
        ],
        tables: &["/powers/mcpServers"],
        keys: "disabled autoApprove disabledTools timeout",
        skills: &["./.kiro/skills", "~/.kiro/skills"],
        ..PLAIN
    },
    Client {
        name: "Cline",
        configs: &[
            "%/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
            "~/.cline/data/settings/cline_mcp_settings.json",
        ],
        keys: "disabled autoApprove alwaysAllow timeout metadata",
        skills: &["./.cline/skills", "./.clinerules/skills", "~/.cline/skills"],
        moved_by: &[("CLINE_DIR", "~/.cline")],
        ..PLAIN
    },
    Client {
        name: "Goose",
        configs: &["%/goose/config.yaml", "%/Block/goose/config/config.yaml"],
        tables: &["/extensions"],
        skills: &["./.goose/skills", "%/goose/skills"],
        ..PLAIN
    },
    Client {
        name: "Continue",
        configs: &[
            "./.continue/mcpServers/*.json",
            "./.continue/mcpServers/*.yaml",
            "./.continue/mcpServers/*.yml",
            "~/.continue/config.yaml",
            "~/.continue/mcpServers/*.json",
            "~/.continue/mcpServers/*.yaml",
            "~/.continue/mcpServers/*.yml",
        ],
        keys: "name connectionTimeout",
        skills: &["./.continue/skills", "~/.continue/skills"],
        moved_by: &[("CONTINUE_GLOBAL_DIR", "~/.continue")],
        ..PLAIN
    },
    Client {
        name: "Amp",
        configs: &[
            "./.amp/settings.json",
            "./.amp/settings.jsonc",
            "%/amp/settings.json",
            "%/amp/settings.jsonc",
            "/etc/ampcode/managed-settings.json",
            "/Library/Application Support/ampcode/managed-settings.json",
        ],
        tables: &["/amp.mcpServers"],
        keys: "includeTools",
        skills: &["%/amp/skills"],
        ..PLAIN
    },
    Client {
        name: "Antigravity",
        configs: &[
            "./.agents/mcp_config.json",
            "~/.gemini/config/mcp_config.json",
            "~/.gemini/antigravity/mcp_config.json",
        ],
        keys: "disabled disabledTools",
        skills: &["./.agent/skills", "~/.gemini/antigravity/skills", "~/.gemini/config/plugins"],
        plugins: &["~/.gemini/config/plugins/*"],
        ..PLAIN
    },
    Client {
        name: "Amazon Q",
        configs: &[
            "./.amazonq/mcp.json",
            "./.amazonq/default.json",
            "./.amazonq/*agents/*.json",
            "~/.aws/amazonq/mcp.json",
            "~/.aws/amazonq/default.json",
            "~/.aws/amazonq/*agents/*.json",
        ],
        keys: "disabled timeout",
        ..PLAIN
    },
    Client {
        name: "Any agent",
        skills: &["./.agents/skills", "~/.agents/skills", "%/agents/skills"],
        ..PLAIN
    },
];

const PLAIN: Client = Client {
    name: "",
    configs: &[],
    tables: &[],
    keys: "",
    skills: &[],
    plugins: &[],
    plugin_variables: "",
    moved_by: &[],
    login: None,
    hooks: None,
};

const fn gate(name: &'static str) -> HookEvent {
    HookEvent { name, matcher: None, is_gate: true }
}

const fn report(name: &'static str) -> HookEvent {
    HookEvent { name, matcher: None, is_gate: false }
}
