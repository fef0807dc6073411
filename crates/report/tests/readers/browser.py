"""Opens a page in headless Chromium, over the DevTools protocol."""

import base64
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any

PATIENCE_SECONDS = 120
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
# Runs from outside the page, so its policy does not apply.
INSPECT = """(() => {
  const tree = (element) => ({
    tag: element.localName,
    attributes: Object.fromEntries([...element.attributes].map((it) => [it.name, it.value])),
    text: element.textContent,
    children: [...element.children].map(tree),
  });
  const root = document.documentElement;
  return {
    root: tree(root),
    styled: document.styleSheets.length === 1,
    overflows: root.scrollWidth > root.clientWidth,
    script_ran: "ran" in window,
    height: root.scrollHeight,
  };
})()"""


class DevTools:
    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            is_ready = select.select([self.replies], [], [], PATIENCE_SECONDS)[0]
            chunk = os.read(self.replies.fileno(), 1 << 20) if is_ready else b""
            if not chunk:
                raise RuntimeError("Chromium ended or fell silent")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> Any:
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while "id" not in (message := self.receive()):
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]


def inspect(tools: DevTools, page: Path, screenshot: Path) -> dict[str, Any]:
    target = tools.call("Target.createTarget", url="about:blank")["targetId"]
    session = tools.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
    tools.session = {"sessionId": session}
    for domain in ("Page", "Network", "Log"):
        tools.call(f"{domain}.enable")
    tools.call("Page.setLifecycleEventsEnabled", enabled=True)
    screen = {"width": 1100, "deviceScaleFactor": 1, "mobile": False}
    tools.call("Emulation.setDeviceMetricsOverride", height=600, **screen)
    loaded = ("load", tools.call("Page.navigate", url=page.as_uri())["loaderId"])
    while loaded not in [(it["name"], it["loaderId"]) for it in tools.seen("Page.lifecycleEvent")]:
        tools.receive()
    facts = tools.call("Runtime.evaluate", expression=INSPECT, returnByValue=True)["result"]["value"]
    tools.call("Emulation.setDeviceMetricsOverride", height=min(facts["height"], 4000), **screen)
    screenshot.write_bytes(base64.b64decode(tools.call("Page.captureScreenshot")["data"]))
    requests = [it["request"]["url"] for it in tools.seen("Network.requestWillBeSent")]
    return {
        **facts,
        "requests": [url for url in requests if url != page.as_uri()],
        "complaints": [it["entry"]["text"] for it in tools.seen("Log.entryAdded")],
    }


def visit(html: str, screenshot: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "report.html")
        page.write_text(html, encoding="utf-8")
        # Chromium will not start as root with its sandbox on.
        flags = [
            *FLAGS,
            f"--user-data-dir={folder}/profile",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        # It takes commands on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
            assert browser.stdin and browser.stdout
            try:
                return inspect(DevTools(browser.stdin, browser.stdout), page, screenshot)
            finally:
                browser.terminate()
