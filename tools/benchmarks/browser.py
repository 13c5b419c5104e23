"""Drives a headless Chromium through its debugging pipe. The tests of the page use it too."""
import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]

# Resolves once the view that the address asks for has been drawn.
SETTLED = """(async () => {
  const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  do await frame(); while (document.querySelector("main").ariaBusy !== "false"
                           && performance.now() < 60000);
  await frame();
  return performance.now() / 1000;
})()"""


class Browser:
    def __init__(self, folder: Path) -> None:
        # Chromium reads commands from descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", "chromium", *FLAGS,
             *(["--no-sandbox"] if os.geteuid() == 0 else []), f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self.unread = b""
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1440, height=1000,
                  deviceScaleFactor=1, mobile=False)

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=30)

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout
        while b"\0" not in self.unread:
            more = self.process.stdout.read(1 << 20)
            if not more:
                raise RuntimeError("Chromium has ended")
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdin
        command = {"id": 1, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (answer := self.receive()):
            pass
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']}")
        return answer["result"]

    def seen(self, method: str) -> list[Any]:
        """The parameters of each such event since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, awaitPromise=True,
                           returnByValue=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{script}: {answer['result']}")
        return answer["result"].get("value")

    def settle(self) -> float:
        """Waits for the page, and returns the seconds since it began to load."""
        return float(self.evaluate(SETTLED))

    def open(self, page: Path) -> float:
        """Returns the seconds until all of the file was read, and its first view drawn."""
        self.events.clear()
        self.call("Page.navigate", url=page.absolute().as_uri())
        while not self.seen("Page.domContentEventFired"):
            self.receive()
        return self.settle()

    def click(self, selector: str, text: str = "") -> None:
        """Clicks the first such element whose text starts so."""
        self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                      f".find(each => each.textContent.startsWith({json.dumps(text)})).click()")
        self.settle()

    def search(self, query: str) -> None:
        self.evaluate('document.getElementById("search").select();'
                      'document.getElementById("search").focus()')
        self.call("Input.insertText", text=query)
        self.settle()

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                                  ".map(each => each.textContent)"))

    def screenshot(self, path: Path) -> None:
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(picture["data"]))
