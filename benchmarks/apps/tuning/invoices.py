"""A freelancer's timesheet and invoices: a toolkit over SQLite, with annotated parameters and its own questions."""

import sqlite3
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from local_inference import Toolkit, ToolResult, tool
from local_inference.testing import App

Client = Annotated[str, Field(description="Client name, or part of it")]
InvoiceNumber = Annotated[str, Field(description="Invoice number, INV-nnn")]
Hours = Annotated[float, Field(gt=0, le=24, description="Decimal hours")]

SCHEMA = """
CREATE TABLE clients (name TEXT PRIMARY KEY, rate REAL, email TEXT);
CREATE TABLE entries (id INTEGER PRIMARY KEY AUTOINCREMENT, client TEXT, day TEXT, hours REAL, note TEXT, invoice TEXT);
CREATE TABLE invoices (number TEXT PRIMARY KEY, client TEXT, total REAL, status TEXT, due TEXT, paid_on TEXT);
CREATE TABLE reminders (invoice TEXT);
"""
SYSTEM = "You keep the books of a freelance web designer. Amounts are in euros, before VAT. Never guess a figure."
DEEDS = {"send_invoice|send_reminder": "emailed|mailed"}


def day(offset):
    return (date.today() + timedelta(days=offset)).isoformat()


class Books(Toolkit):
    def __init__(self):
        self.db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SCHEMA)
        self.db.executemany(
            "INSERT INTO clients VALUES (?, ?, ?)",
            [
                ("Northwind Books", 65, "accounts@northwind.example"),
                ("Studio Ferri", 55, "amministrazione@ferri.example"),
                ("Kestrel Coffee", 70, "jo@kestrel.example"),
                ("Baxter Dental", 80, "office@baxter.example"),
            ],
        )
        self.db.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, NULL)",
            [
                (51, "Northwind Books", day(-6), 6, "Checkout redesign"),
                (52, "Kestrel Coffee", day(-5), 3.5, "Menu page"),
                (53, "Northwind Books", day(-4), 7.5, "Search filters"),
                (54, "Studio Ferri", day(-3), 5, "Portfolio gallery"),
                (55, "Kestrel Coffee", day(-1), 2, "Photo retouching"),
            ],
        )
        self.db.executemany(
            "INSERT INTO invoices VALUES (?, ?, ?, ?, ?, ?)",
            [
                ("INV-027", "Kestrel Coffee", 980, "paid", day(-35), day(-38)),
                ("INV-028", "Baxter Dental", 1440, "sent", day(-17), None),
                ("INV-029", "Studio Ferri", 715, "sent", day(-4), None),
                ("INV-030", "Northwind Books", 2275, "sent", day(11), None),
                ("INV-031", "Baxter Dental", 360, "draft", day(30), None),
            ],
        )

    @tool
    def list_clients(self) -> list[dict]:
        """All clients, with their hourly rate and email."""
        return self._rows("SELECT * FROM clients")

    @tool(side_effect="reversible")
    def set_rate(self, client: Client, hourly_rate: float) -> dict | ToolResult:
        """Change a client's hourly rate."""
        if not (found := self._client(client)):
            return self._unknown_client(client)
        self.db.execute("UPDATE clients SET rate = ? WHERE name = ?", (hourly_rate, found["name"]))
        return {"client": found["name"], "old_rate": found["rate"], "new_rate": hourly_rate}

    @tool(side_effect="reversible")
    def log_time(
        self,
        client: Client,
        hours: Hours,
        note: str = "",
        worked_on: Annotated[date | None, Field(description="Defaults to today")] = None,
    ) -> dict | ToolResult:
        """Record hours worked for a client."""
        if not (found := self._client(client)):
            return self._unknown_client(client)
        values = (found["name"], str(worked_on or date.today()), hours, note)
        cursor = self.db.execute("INSERT INTO entries (client, day, hours, note) VALUES (?, ?, ?, ?)", values)
        return self._entry(cursor.lastrowid)

    @tool(side_effect="reversible")
    def edit_entry(self, entry_id: int, hours: Hours | None = None, worked_on: date | None = None) -> dict | ToolResult:
        """Correct the hours or the day of a time entry that is not invoiced yet."""
        cursor = self.db.execute(
            "UPDATE entries SET hours = coalesce(?, hours), day = coalesce(?, day) WHERE id = ? AND invoice IS NULL",
            (hours, worked_on and str(worked_on), entry_id),
        )
        if not cursor.rowcount:
            return ToolResult.error("no_entry", f"There is no unbilled entry {entry_id}.")
        return self._entry(entry_id)

    @tool
    def unbilled_time(self, client: Client | None = None) -> dict | ToolResult:
        """Time entries that are not invoiced yet, with their total hours and value, for one client or all."""
        if client and not self._client(client):
            return self._unknown_client(client)
        entries = self._rows(
            "SELECT id AS entry_id, client, day, hours, note, hours * rate AS value FROM entries"
            " JOIN clients ON name = client WHERE invoice IS NULL AND client LIKE ?",
            f"%{client or ''}%",
        )
        return {
            "entries": entries,
            "total_hours": sum(entry["hours"] for entry in entries),
            "total_value": sum(entry["value"] for entry in entries),
        }

    @tool
    def list_invoices(self, status: Literal["all", "draft", "unpaid", "overdue", "paid"] = "all") -> dict:
        """Invoices and their sum. Unpaid means sent and not paid yet."""
        invoices = self._rows("SELECT * FROM invoices")
        for invoice in invoices:
            if invoice["status"] == "sent":
                late = (date.today() - date.fromisoformat(invoice["due"])).days
                invoice.update({"status": "overdue", "days_late": late} if late > 0 else {"status": "unpaid"})
        wanted = ("unpaid", "overdue") if status == "unpaid" else (status,)
        invoices = [invoice for invoice in invoices if status == "all" or invoice["status"] in wanted]
        return {"invoices": invoices, "sum": sum(invoice["total"] for invoice in invoices)}

    @tool(side_effect="reversible")
    def draft_invoice(self, client: Client, due_in_days: int = 30) -> dict | ToolResult:
        """Put all of a client's unbilled time on a new draft invoice. Does not send it."""
        if not (found := self._client(client)):
            return self._unknown_client(client)
        unbilled = self._rows("SELECT hours FROM entries WHERE client = ? AND invoice IS NULL", found["name"])
        if not unbilled:
            return ToolResult.error("nothing_to_bill", f"{found['name']} has no unbilled time.")
        last = self._rows("SELECT max(number) AS number FROM invoices")[0]["number"]
        number = f"INV-{int(last[4:]) + 1:03}"
        hours = sum(entry["hours"] for entry in unbilled)
        values = (number, found["name"], hours * found["rate"], day(due_in_days))
        self.db.execute("INSERT INTO invoices VALUES (?, ?, ?, 'draft', ?, NULL)", values)
        self.db.execute("UPDATE entries SET invoice = ? WHERE client = ? AND invoice IS NULL", values[:2])
        return {**self._invoice(number), "hours": hours}

    @tool(side_effect="irreversible", question="Email invoice {number} to the client?")
    def send_invoice(self, number: InvoiceNumber) -> dict | ToolResult:
        """Email a draft invoice to its client. It cannot be changed afterwards."""
        invoice = self._invoice(number)
        if not invoice or invoice["status"] != "draft":
            return ToolResult.error("no_draft", f"There is no draft invoice {number}.")
        self.db.execute("UPDATE invoices SET status = 'sent' WHERE number = ?", (invoice["number"],))
        return {"sent": invoice["number"], "to": self._client(invoice["client"])["email"], "total": invoice["total"]}

    @tool(side_effect="irreversible", question="Email a payment reminder for {number}?")
    def send_reminder(self, number: InvoiceNumber) -> dict | ToolResult:
        """Email the client a payment reminder for an unpaid invoice."""
        invoice = self._invoice(number)
        if not invoice or invoice["status"] != "sent":
            return ToolResult.error("not_unpaid", f"There is no unpaid invoice {number}.")
        self.db.execute("INSERT INTO reminders VALUES (?)", (invoice["number"],))
        return {"reminder_sent": invoice["number"], "to": self._client(invoice["client"])["email"]}

    @tool(side_effect="reversible")
    def mark_paid(
        self, number: InvoiceNumber, paid_on: Annotated[date | None, Field(description="Defaults to today")] = None
    ) -> dict | ToolResult:
        """Record that an invoice was paid in full."""
        invoice = self._invoice(number)
        if not invoice or invoice["status"] == "draft":
            return ToolResult.error("not_sent", f"There is no sent invoice {number}.")
        values = (str(paid_on or date.today()), invoice["number"])
        self.db.execute("UPDATE invoices SET status = 'paid', paid_on = ? WHERE number = ?", values)
        return self._invoice(number)

    def snapshot(self):
        # An entry's invoice and an invoice's total follow from the rest.
        entries = self._rows("SELECT id, client, day, hours, note FROM entries")
        invoices = self._rows("SELECT number, client, status, due, paid_on FROM invoices")
        return {
            "rates": {row["name"]: row["rate"] for row in self._rows("SELECT * FROM clients")},
            "entries": {str(row.pop("id")): row for row in entries},
            "invoices": {row.pop("number"): row for row in invoices},
            "reminders": [row["invoice"] for row in self._rows("SELECT * FROM reminders")],
        }

    def _rows(self, sql, *values):
        return [dict(row) for row in self.db.execute(sql, values)]

    def _client(self, name):
        rows = self._rows("SELECT * FROM clients WHERE name LIKE ?", f"%{name.strip()}%")
        return rows[0] if len(rows) == 1 else None

    def _unknown_client(self, name):
        return ToolResult.error("unknown_client", f"There is no client named {name}.")

    def _entry(self, entry_id):
        return self._rows("SELECT id AS entry_id, client, day, hours, note FROM entries WHERE id = ?", entry_id)[0]

    def _invoice(self, number):
        digits = "".join(filter(str.isdigit, number))
        rows = self._rows("SELECT * FROM invoices WHERE number = ?", f"INV-{digits:0>3}")
        return rows[0] if rows else None


def make_app():
    books = Books()
    return App(books, books.snapshot, {"system": SYSTEM}, DEEDS)
