"""What users' code says, within bounds and without control characters."""

import re

_MOST_REASON, _MOST_LOG_BYTES = 4000, 1 << 20
# A terminal's sequences whole, and then any other control character or lone surrogate.
_CONTROL = re.compile(
    "\x1b\\[[0-?]*[ -/]*[@-~]|\x1b][^\a\n]{0,200}\a|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
)


def reason(text: str) -> str:
    if (excess := len(text) - _MOST_REASON) > 0:
        kept = _MOST_REASON // 4
        text = f"{text[: 3 * kept]} [{excess:,} characters left out] {text[-kept:]}"
    return _CONTROL.sub("", text)


class Log:
    """Keeps the beginning and the end."""

    def __init__(self) -> None:
        self._kept, self._left_out = bytearray(), 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - _MOST_LOG_BYTES) > 0:
            del self._kept[_MOST_LOG_BYTES // 2 : _MOST_LOG_BYTES // 2 + excess]
            self._left_out += excess

    def __str__(self) -> str:
        gap = f"\n[{self._left_out:,} bytes left out]\n".encode() * bool(self._left_out)
        whole = self._kept[: _MOST_LOG_BYTES // 2] + gap + self._kept[_MOST_LOG_BYTES // 2 :]
        return _CONTROL.sub("", whole.decode(errors="replace"))
