"""A firm of pipe organ tuners: a SQL tool over SQLite and a few helpers, one of which declares a side effect.

Its turns are model-labelled.
"""

import sqlite3

from local_inference import ITALIAN, tool
from local_inference.testing import App

SYSTEM = """Office assistant for Harbottle & Daughter, pipe organ tuners. The tuners are Edith, Callum and Noor.
An emergency call-out costs 165 pounds. Churches must have the heating on 24 hours before a tuning.
Database (SQLite):
visits(id, venue, tuner, fee, status) -- status is 'open', 'done' or 'cancelled'
spares(name, qty) -- name is 'leather', 'felt', 'trackers' or 'magnets'"""
TUNERS = ("Edith", "Callum", "Noor")
SEED = """
CREATE TABLE visits (id INTEGER PRIMARY KEY, venue TEXT COLLATE NOCASE, tuner TEXT COLLATE NOCASE, fee REAL,
    status TEXT DEFAULT 'open' CHECK (status IN ('open', 'done', 'cancelled')));
CREATE TABLE spares (name TEXT PRIMARY KEY COLLATE NOCASE, qty INTEGER);
INSERT INTO visits VALUES
    (31, 'St Mary Ashby', 'Edith', 240, 'open'), (32, 'St Mary Thorpe', 'Callum', 180, 'open'),
    (33, 'Town Hall', 'Edith', 650, 'open'), (34, 'Bethel Chapel', 'Noor', 150, 'open'),
    (35, 'Regal Cinema', 'Callum', 420, 'done'), (36, 'Priory School', 'Noor', 210, 'cancelled');
INSERT INTO spares VALUES ('leather', 14), ('felt', 26), ('trackers', 90), ('magnets', 48);
"""


class Office:
    def __init__(self):
        self.db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SEED)
        self.db.set_authorizer(lambda code, *_: sqlite3.SQLITE_DENY if code == sqlite3.SQLITE_ATTACH else 0)
        self.pence = 45
        self.outbox = []
        self.readings = []

    def execute_sql(self, sql: str) -> list[dict] | str:
        """Executes one SQL statement against the office database."""
        try:
            cursor = self.db.execute(sql)
        except sqlite3.Error as error:
            return f"SQL error: {error}"
        return [dict(row) for row in cursor] if cursor.description else f"{cursor.rowcount} row(s) affected"

    def hand_over(self, from_tuner: str, to_tuner: str) -> str:
        """Reassigns all of one tuner's open visits to another tuner."""
        if not {from_tuner.title(), to_tuner.title()} <= set(TUNERS):
            return f"Error: the tuners are {', '.join(TUNERS)}"
        sql = "UPDATE visits SET tuner = ? WHERE tuner = ? AND status = 'open'"
        return f"{self.db.execute(sql, (to_tuner.title(), from_tuner)).rowcount} visit(s) reassigned"

    def mileage_rate(self, pence: int | None = None) -> str:
        """Returns the mileage rate. Changes it first if pence is given."""
        if pence is not None:
            self.pence = pence
        return f"{self.pence} pence per mile"

    def record_pitch(self, visit_id: int, hertz: float, celsius: float | None = None) -> None:
        """Stores the pitch of A as measured on a visit."""
        if str(visit_id) not in self._table("visits", "id"):
            raise LookupError(f"no visit {visit_id}")
        self.readings.append({"visit": visit_id, "hertz": hertz, "celsius": celsius})

    @tool(side_effect="irreversible")
    def send_reminders(self, visit_ids: list[int]) -> str:
        """Sends the standard heating reminder to the venues of these visits."""
        reachable = [each for each in visit_ids if each != 34 and str(each) in self._table("visits", "id")]
        self.outbox += reachable
        return f"pending: {reachable}; no address on file: {[each for each in visit_ids if each not in reachable]}"

    def _table(self, name, key):
        try:
            return {str(row[key]): dict(row) for row in self.db.execute(f"SELECT * FROM {name}")}
        except (sqlite3.Error, IndexError):
            return {}

    def _state(self):
        tables = {"visits": self._table("visits", "id"), "spares": self._table("spares", "name")}
        return {**tables, "pence": self.pence, "outbox": self.outbox, "readings": self.readings}


def make_app(italian=False):
    office = Office()
    tools = [getattr(office, name) for name in vars(Office) if not name.startswith("_")]
    settings = {"system": f"{SYSTEM}\nAnswer in Italian.", "texts": ITALIAN} if italian else {"system": SYSTEM}
    return App(tools, office._state, settings)
