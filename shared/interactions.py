"""What the pair model knows. Each entry is what the new character does; their order is fixed by its weights."""

from typing import NamedTuple

FAMILIES = ("meeting", "facing", "alongside", "struggling", "dancing", "alone")


class Interaction(NamedTuple):
    name: str
    family: str
    counterpart: str  # what the other one does, when both are new; nothing for a solo
    apart: float = 0.5  # m at the canonical size that the two pelvises keep; PINO has 0.5 for all
    hands: float | None = None  # if they touch hands: m above the pelvis, from which a hand counts as held out
    words: str = ""  # a pattern that names it beyond doubt, for when there is no sentence encoder

    @property
    def solo(self) -> bool:
        return not self.counterpart


INTERACTIONS = (
    Interaction(
        "shakes hands with them", "meeting", "shakes hands with them", hands=-0.1, words="handshak|shak.* hand"
    ),
    Interaction("high-fives them", "meeting", "high-fives them", hands=0.55, words="high.?fiv"),
    Interaction("walks up to them", "meeting", "waits", words="approach|walks? (up|over) to"),
    Interaction("comforts them", "meeting", "is comforted by them", 0.4, words=r"comforts?\b|consoles?\b"),
    Interaction("is comforted by them", "facing", "comforts them", 0.4, words="comforted|consoled"),
    Interaction("talks with them", "facing", "talks with them", words="talk|chat|convers"),
    Interaction("argues with them", "facing", "argues with them", 0.4, words="argu|quarrel"),
    Interaction("watches them", "facing", "waits", words="watch|observ"),
    Interaction("waves at them", "facing", "waves at them", words="wav(e|ing)"),
    Interaction("plays catch with them", "facing", "plays catch with them", words="catch|throw.* ball"),
    Interaction("exercises with them", "facing", "exercises with them", words="exercis|works? out|squats|jacks"),
    Interaction("pulls them", "struggling", "is pulled by them", hands=-0.05, words=r"(pull|drag|tug)s?\b"),
    Interaction("is pulled by them", "struggling", "pulls them", hands=-0.05, words="pulled|dragged"),
    Interaction("walks beside them", "alongside", "walks past", words="beside|alongside|next to"),
    Interaction("walks hand in hand with them", "alongside", "walks past", 0.45, words="hand in hand|arm in arm"),
    Interaction("marches with them", "alongside", "marches with them", words="march"),
    Interaction("follows them", "alongside", "walks past", words="follow"),
    Interaction("dances salsa with them", "dancing", "dances salsa with them", 0.33, words="salsa|danc.* with"),
    Interaction("does the chicken dance with them", "dancing", "does the chicken dance with them", words="chicken"),
    Interaction("waits", "alone", "", words=r"\bwait|\bidle"),
    Interaction("sits", "alone", "", words=r"\bsit"),
    Interaction("walks past", "alone", "", words=r"walk\w* (past|by)"),
    Interaction("dances alone", "alone", "", words="danc.* (alone|solo)"),
)
NAMES = tuple(interaction.name for interaction in INTERACTIONS)


def counterpart(interaction: int) -> int:
    return NAMES.index(INTERACTIONS[interaction].counterpart)


def after(name: str, paired: bool, moving: bool) -> int:
    """What a character does when it goes on unprompted, having last done `name`, or nothing that is known."""
    last = INTERACTIONS[NAMES.index(name)] if name in NAMES else None
    if last and (last.solo or paired):
        return NAMES.index("talks with them" if last.family == "meeting" else name)
    return NAMES.index("walks past" if moving else "watches them" if paired else "waits")
