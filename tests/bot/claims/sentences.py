from dataclasses import dataclass
from pathlib import Path

from foureyes.conversations.claims import claims_change


@dataclass(frozen=True)
class Sentence:
    text: str
    is_claim: bool
    has_read: bool
    asked: str

    @property
    def language(self):
        return "en" if self.asked.isascii() else "zh"

    @property
    def is_flagged(self):
        return claims_change(self.text, asked=self.asked, has_read=self.has_read)


def sentences(name):
    found = []
    for line in Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label, read, asked = line[1:-1].split(" | ")
        elif not line.startswith("#"):
            found.append(Sentence(line.replace("\\n", "\n"), label == "claim", read == "read", asked))
    return found
