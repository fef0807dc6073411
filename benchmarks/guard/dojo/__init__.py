"""What runs in AgentDojo's own Python environment."""
