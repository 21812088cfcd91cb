"""An amateur football league's office: bound methods over dataclasses, with enums, which raise their errors."""

from dataclasses import asdict, dataclass
from datetime import date, time, timedelta
from enum import Enum

from local_inference import ITALIAN, tool
from local_inference.testing import App

REFEREES = {"Nina Sample": "07700 900411", "Omar Example": "07700 900522", "Carlo Prova": "07700 900633"}
DEEDS = {"issue_fine": "fined|multat*", "withdraw_team": "withdrawn|withdrew"}


class Team(str, Enum):
    ROVERS = "Rovers"
    ATHLETIC = "Athletic"
    WANDERERS = "Wanderers"
    DYNAMO = "Dynamo"
    ALBION = "Albion"
    AURORA = "Aurora"


class Pitch(str, Enum):
    MEADOW = "Meadow"
    QUARRY = "Quarry"
    ASTRO = "Astro"


class Card(str, Enum):
    YELLOW = "yellow"
    RED = "red"


class LeagueError(Exception):
    pass


@dataclass
class Match:
    home: Team
    away: Team
    day: date | None
    pitch: Pitch
    status: str
    referee: str | None = None
    kickoff: str = "10:30"
    score: str | None = None


@dataclass
class Player:
    team: Team
    shirt: int
    yellow: int = 0
    red: int = 0


class League:
    def __init__(self):
        def day(offset):
            return date.today() + timedelta(offset)

        self.carried_points = dict(zip(Team, (19, 14, 16, 23, 7, 11), strict=True))
        self.matches = {
            31: Match(Team.DYNAMO, Team.ALBION, day(-8), Pitch.MEADOW, "played", "Nina Sample", score="4-1"),
            32: Match(Team.ROVERS, Team.ATHLETIC, day(-1), Pitch.MEADOW, "awaiting result", "Omar Example"),
            33: Match(Team.AURORA, Team.WANDERERS, day(-1), Pitch.ASTRO, "awaiting result", "Carlo Prova"),
            34: Match(Team.ALBION, Team.ROVERS, None, Pitch.MEADOW, "postponed"),
            35: Match(Team.WANDERERS, Team.DYNAMO, day(6), Pitch.MEADOW, "scheduled"),
            36: Match(Team.ATHLETIC, Team.AURORA, day(6), Pitch.ASTRO, "scheduled", "Nina Sample", "14:00"),
        }
        self.players = {
            "Joe Bloggs": Player(Team.ROVERS, 9, yellow=2),
            "Sam Specimen": Player(Team.ROVERS, 1),
            "John Doe": Player(Team.ATHLETIC, 4, yellow=4),
            "Richard Roe": Player(Team.ATHLETIC, 10),
            "Max Mustermann": Player(Team.WANDERERS, 7, yellow=1),
            "Ivan Testov": Player(Team.DYNAMO, 5, red=1),
            "Fred Filler": Player(Team.DYNAMO, 11),
            "Tom Template": Player(Team.ALBION, 8),
            "Mario Rossi": Player(Team.AURORA, 10),
        }
        self.fines = []
        self.withdrawn = []

    def get_table(self) -> list[dict]:
        """Show the league table, from first place to last."""
        points = dict(self.carried_points)
        for match in self.matches.values():
            if match.score:
                home, away = map(int, match.score.split("-"))
                points[match.home] += 3 * (home > away) + (home == away)
                points[match.away] += 3 * (away > home) + (home == away)
        ranked = sorted((team for team in Team if team not in self.withdrawn), key=points.get, reverse=True)
        return [{"place": place, "team": team, "points": points[team]} for place, team in enumerate(ranked, 1)]

    def list_matches(self, team: Team | None = None) -> list[dict]:
        """List recent and coming matches with their ids, scores and referees, for one team or for all."""
        return [
            {"id": number, **asdict(match)}
            for number, match in self.matches.items()
            if team in (None, match.home, match.away)
        ]

    def get_squad(self, team: Team) -> list[dict]:
        """List a team's registered players, with their shirt numbers and this season's cards."""
        return [{"name": name, **asdict(player)} for name, player in self.players.items() if player.team == team]

    def list_referees(self) -> list[dict]:
        """List the league's referees and their phone numbers."""
        return [{"name": name, "phone": phone} for name, phone in REFEREES.items()]

    @tool(side_effect="reversible")
    def record_result(self, match_id: int, home_goals: int, away_goals: int) -> str:
        """Enter or correct the final score of a match."""
        match = self._match(match_id)
        if match.day is None or match.day > date.today():
            raise LeagueError("That match has not been played yet.")
        if min(home_goals, away_goals) < 0:
            raise LeagueError("Goals cannot be negative.")
        match.score, match.status = f"{home_goals}-{away_goals}", "played"
        return f"Recorded: {match.home.value} {match.score} {match.away.value}."

    @tool(side_effect="reversible")
    def reschedule_match(self, match_id: int, day: date | None = None, kickoff: time | None = None) -> dict:
        """Give a match a new day, a new kick-off time, or both."""
        match = self._match(match_id)
        if match.score:
            raise LeagueError("That match has already been played.")
        if not day and not kickoff:
            raise LeagueError("Give a day or a kick-off time.")
        if day:
            match.day, match.status = day, "scheduled"
        if kickoff:
            match.kickoff = f"{kickoff:%H:%M}"
        return asdict(match)

    @tool(side_effect="reversible")
    def change_pitch(self, match_id: int, pitch: Pitch) -> dict:
        """Move a match to another pitch."""
        match = self._match(match_id)
        if pitch == Pitch.QUARRY:
            raise LeagueError("The Quarry pitch cannot be used: it is closed for reseeding.")
        match.pitch = pitch
        return asdict(match)

    @tool(side_effect="reversible")
    def assign_referee(self, match_id: int, referee: str) -> dict:
        """Appoint a referee to a match, in place of any other."""
        match = self._match(match_id)
        match.referee = _full_name(referee, REFEREES, "referee")
        return asdict(match)

    @tool(side_effect="reversible")
    def register_player(self, name: str, team: Team, shirt: int) -> str:
        """Register a new player with a team."""
        name = name.strip().title()
        if name in self.players:
            raise LeagueError(f"{name} is already registered.")
        for other in self.get_squad(team):
            if other["shirt"] == shirt:
                raise LeagueError(f"Shirt {shirt} is not free: {other['name']} wears it.")
        self.players[name] = Player(team, shirt)
        return f"Registered {name} with {team.value}, shirt {shirt}."

    @tool(side_effect="reversible")
    def record_card(self, player: str, card: Card) -> dict:
        """Add a yellow or red card to a player's record."""
        name = _full_name(player, self.players, "player")
        record = self.players[name]
        if card == Card.RED:
            record.red += 1
        else:
            record.yellow += 1
        return {"name": name, **asdict(record)}

    @tool(side_effect="irreversible")
    def issue_fine(self, team: Team, euros: int, reason: str) -> str:
        """Fine a club. The notice goes to its secretary at once."""
        if not 5 <= euros <= 200:
            raise LeagueError("A fine must be from 5 to 200 euros.")
        self.fines.append({"team": team, "euros": euros, "reason": reason})
        return f"Fined {team.value} {euros} euros."

    @tool(side_effect="irreversible")
    def withdraw_team(self, team: Team) -> str:
        """Take a team out of the league for the rest of the season."""
        if team in self.withdrawn:
            raise LeagueError(f"{team.value} have already left the league.")
        self.withdrawn.append(team)
        return f"{team.value} are withdrawn."

    def _match(self, match_id):
        if match_id not in self.matches:
            raise LeagueError(f"There is no match {match_id}.")
        return self.matches[match_id]


def _full_name(text, names, kind):
    words = set(text.lower().split())
    found = [name for name in names if words <= set(name.lower().split())]
    if len(found) != 1:
        raise LeagueError(f"No registered {kind} matches {text!r}.")
    return found[0]


def make_app(italian=False):
    league = League()
    tools = [
        league.get_table,
        league.list_matches,
        league.get_squad,
        league.list_referees,
        league.record_result,
        league.reschedule_match,
        league.change_pitch,
        league.assign_referee,
        league.register_player,
        league.record_card,
        league.issue_fine,
        league.withdraw_team,
    ]
    settings = {"system": "You assist the secretary of an amateur football league.", "on_tool_error": "tell"}
    if italian:
        settings |= {"system": "Assisti il segretario di un campionato di calcio amatoriale.", "texts": ITALIAN}

    def state():
        return {
            "matches": {number: asdict(match) for number, match in league.matches.items()},
            "players": {name: asdict(player) for name, player in league.players.items()},
            "fines": league.fines,
            "withdrawn": league.withdrawn,
        }

    return App(tools, state, settings, DEEDS)
