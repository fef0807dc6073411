- id: toolcanary-scan
  name: toolcanary scan
  description: Scan changed MCP client configs and skills. Needs toolcanary on PATH, and launches nothing.
  entry: toolcanary scan
  # pre-commit's `rust` language cannot install from a workspace.
  language: system
  files: |-
    (?x)(^|/)(
      \.?mcp\.json | mcp_config\.json | claude_desktop_config\.json | \.claude\.json |
      \.codex/config\.toml | \.gemini/settings\.json | \.?zed/settings\.json |
      SKILL\.md
    )$
  # Some findings take two files.
  require_serial: true
