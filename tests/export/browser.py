"""Drives headless Chromium through its DevTools pipe, which opens no port."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
KEYS = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36, "ArrowRight": 39, "ArrowDown": 40}
SETTLED = """new Promise((done) => {
  const isBusy = () => document.querySelector("main")?.getAttribute("aria-busy") !== "false";
  const look = () => (isBusy() ? setTimeout(look, 5) : done());
  requestAnimationFrame(() => requestAnimationFrame(look));
})"""


@contextmanager
def browser(profile):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--remote-debugging-pipe", f"--user-data-dir={profile}"]
    # It reads from descriptor 3 and writes to 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network"):
            self.send(f"{domain}.enable")

    def send(self, method, **parameters):
        self._count += 1
        message = {"id": self._count, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._read()).get("id") != self._count:
            self.events.append(reply)
        return reply["result"]

    def _read(self):
        while b"\0" not in self._unread:
            more = os.read(self._process.stdout.fileno(), 2**20)
            assert more, "Chromium has stopped"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, path, width=1200, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        self.events = []
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._read())
        self.settle()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def run(self, script):
        reply = self.send(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        assert not self.seen("Runtime.exceptionThrown"), self.seen("Runtime.exceptionThrown")
        return reply["result"].get("value")

    def settle(self):
        assert not self.seen("Runtime.exceptionThrown"), self.seen("Runtime.exceptionThrown")
        self.run(SETTLED)

    def each(self, selector, expression):
        """Of every element `e` that matches."""
        return self.run(f"[...document.querySelectorAll({selector!r})].map((e) => {expression})")

    def press(self, *keys):
        for key in keys:
            details = {"key": key, "windowsVirtualKeyCode": KEYS[key]}
            self.send(
                "Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **details
            )
            self.send("Input.dispatchKeyEvent", type="keyUp", **details)

    def type_into(self, selector, text):
        self.each(selector, "(e.focus(), e.select())")
        self.send("Input.insertText", text=text)

    def drag(self, selector, *shares):
        """Through those shares of the element's width."""
        (box,) = self.each(selector, "(e.scrollIntoView(), e.getBoundingClientRect().toJSON())")
        kinds = ["mousePressed", *["mouseMoved"] * len(shares), "mouseReleased"]
        for kind, share in zip(kinds, [shares[0], *shares, shares[-1]], strict=True):
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def paste(self, cells):
        """A spreadsheet's row, into the first box."""
        text = "\t".join(map(str, cells)) + "\r\n"
        self.run(f"""{{
          const clipboardData = new DataTransfer();
          clipboardData.setData("text", {text!r});
          const event = new ClipboardEvent("paste", {{ clipboardData, bubbles: true }});
          document.querySelector(".value").dispatchEvent(event);
        }}""")
