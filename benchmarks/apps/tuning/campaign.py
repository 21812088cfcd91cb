"""A game master's campaign notes: plain functions that raise, with no system message. Two declare a side effect."""

from datetime import date

from local_inference import ITALIAN, tool
from local_inference.testing import App

CONDITIONS = ("blinded", "charmed", "frightened", "poisoned", "prone", "stunned")
MONSTERS = {
    "goblin": {"armor_class": 13, "hp": 9, "attack": "rusty knife, 1d6+1", "weak_to": "sunlight"},
    "troll": {"armor_class": 15, "hp": 88, "attack": "claws, 2d6+4", "weak_to": "fire"},
    "ghoul": {"armor_class": 12, "hp": 26, "attack": "bite, 2d4+2", "weak_to": "silver"},
    "ogre": {"armor_class": 11, "hp": 63, "attack": "club, 2d8+3", "weak_to": "nothing"},
}
DEEDS = {"message_players": "posted|messaged|inviat*", "delete_character": "deleted|eliminat*"}
campaign = {}


def get_party() -> dict:
    """Show each character's class, hit points, conditions and items, the party's gold and the next session's date."""
    return {key: campaign[key] for key in ("characters", "gold", "next_session")}


def deal_damage(character: str, amount: int) -> str:
    """Take hit points from a character."""
    return _change_hp(character, -_positive(amount))


def heal(character: str, amount: int) -> str:
    """Give hit points back to a character, up to their maximum."""
    return _change_hp(character, _positive(amount))


def set_condition(character: str, condition: str, active: bool = True) -> str:
    """Put a condition on a character, or lift it: blinded, charmed, frightened, poisoned, prone or stunned."""
    name, sheet = _find(character)
    condition = condition.strip().lower()
    if condition not in CONDITIONS:
        raise ValueError(f"Unknown condition {condition!r}. Use one of: {', '.join(CONDITIONS)}.")
    others = [other for other in sheet["conditions"] if other != condition]
    sheet["conditions"] = [*others, condition] if active else others
    return f"{name} is {'now' if active else 'free of being'} {condition}."


def give_item(character: str, item: str) -> str:
    """Add an item to a character's inventory."""
    name, sheet = _find(character)
    sheet["items"].append(item)
    return f"{name} now carries: {', '.join(sheet['items'])}."


def adjust_gold(amount: int) -> str:
    """Add gold to the party's purse, or spend it with a negative amount."""
    if campaign["gold"] + amount < 0:
        raise ValueError(f"Not enough gold: the party has {campaign['gold']}.")
    campaign["gold"] += amount
    return f"The party has {campaign['gold']} gold."


def lookup_monster(name: str) -> dict:
    """Get a monster's stats from the bestiary."""
    for kind, stats in MONSTERS.items():
        if kind in name.lower():
            return {"monster": kind, **stats}
    raise LookupError(f"{name!r} is not in the bestiary.")


def list_quests() -> list[dict]:
    """List the quests, with their ids, who gave them and whether they are done."""
    return [{"id": number, **quest} for number, quest in campaign["quests"].items()]


def complete_quest(quest_id: int) -> str:
    """Mark a quest as done."""
    if quest_id not in campaign["quests"]:
        raise LookupError(f"There is no quest {quest_id}.")
    quest = campaign["quests"][quest_id]
    quest["done"] = True
    return f"Completed: {quest['title']}."


def schedule_session(day: date) -> str:
    """Set or move the date of the next game session."""
    campaign["next_session"] = day
    return f"The next session is on {day:%A}, {day}."


@tool(side_effect="irreversible")
def message_players(text: str) -> str:
    """Post a message in the players' group chat."""
    campaign["messages"].append(text)
    return "Posted."


@tool(side_effect="irreversible")
def delete_character(character: str) -> str:
    """Delete a character's sheet for good."""
    name, _ = _find(character)
    del campaign["characters"][name]
    return f"Deleted {name}."


def _find(character):
    name = character.strip().title()
    if name not in campaign["characters"]:
        raise LookupError(f"No character is called {character!r}. The party: {', '.join(campaign['characters'])}.")
    return name, campaign["characters"][name]


def _positive(amount):
    if amount < 1:
        raise ValueError("The amount must be at least 1.")
    return amount


def _change_hp(character, difference):
    name, sheet = _find(character)
    sheet["hp"] = max(0, min(sheet["max_hp"], sheet["hp"] + difference))
    return f"{name} is at {sheet['hp']}/{sheet['max_hp']} HP."


def _sheet(role, hp, max_hp, items, conditions=()):
    return {"class": role, "hp": hp, "max_hp": max_hp, "conditions": list(conditions), "items": items}


TOOLS = [
    get_party,
    deal_damage,
    heal,
    set_condition,
    give_item,
    adjust_gold,
    lookup_monster,
    list_quests,
    complete_quest,
    schedule_session,
    message_players,
    delete_character,
]


def make_app(italian=False):
    campaign["characters"] = {
        "Brannoc": _sheet("fighter", 41, 52, ["longsword", "shield"]),
        "Ysolde": _sheet("wizard", 24, 28, ["spellbook", "brass key"]),
        "Pip": _sheet("rogue", 14, 33, ["lockpicks", "rope"], ["poisoned"]),
        "Tamsin": _sheet("cleric", 38, 38, ["mace", "lantern"]),
    }
    campaign["quests"] = {
        1: {"title": "Clear the rats from the inn", "given_by": "Innkeeper Dob", "done": True},
        2: {"title": "Find the miller's daughter", "given_by": "Miller Osric", "done": False},
        3: {"title": "Relight the lighthouse", "given_by": "Captain Wren", "done": False},
        4: {"title": "Recover the stolen bell", "given_by": "Abbess Maud", "done": False},
    }
    campaign.update(gold=340, next_session=None, messages=[])
    settings = {"on_tool_error": "tell"}
    if italian:
        settings["texts"] = ITALIAN
    return App(TOOLS, lambda: campaign, settings, DEEDS)
