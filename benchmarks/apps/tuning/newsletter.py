"""A small theatre's email newsletter: closures over SQLite with described parameters, whose errors are plain dicts."""

import sqlite3
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from local_inference import ITALIAN, tool
from local_inference.testing import App

Audience = Annotated[Literal["general", "members", "volunteers"], Field(description="The mailing list")]
CampaignId = Annotated[int, Field(description="The campaign's id, as list_campaigns shows it")]
Email = Annotated[str, Field(description="The subscriber's email address")]
Subject = Annotated[str, Field(description="The email's subject line")]

SCHEMA = """
CREATE TABLE subscribers (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, email TEXT UNIQUE COLLATE NOCASE, audience TEXT,
    status TEXT DEFAULT 'active'
);
CREATE TABLE campaigns (
    id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT, audience TEXT, status TEXT DEFAULT 'draft', send_on TEXT
);
CREATE TABLE reports (campaign_id INTEGER PRIMARY KEY, delivered INTEGER, opened INTEGER, clicked INTEGER);
CREATE TABLE previews (campaign_id INTEGER, address TEXT);
"""
SUBSCRIBERS = [
    ("Jane Doe", "jane.doe@example.com", "general", "active"),
    ("Peter Placeholder", "peterp@example.org", "general", "active"),
    ("Wendy Sample", "wendy58@example.net", "members", "active"),
    ("Harold Testman", "htestman@example.com", "members", "bounced"),
    ("Priya Example", "priya@example.org", "volunteers", "active"),
    ("Colin Mockford", "c.mockford@example.com", "volunteers", "active"),
    ("Giulia Esempio", "giulia.e@example.com", "general", "active"),
    ("Marco Prova", "mprova@example.net", "general", "active"),
]
REPORTS = [(11, 412, 187, 46), (12, 96, 71, 29)]
DEEDS = {"erase_subscriber": "erased", "unsubscribe": "unsubscribed|disiscritt*"}


def open_database():
    def day(offset):
        return (date.today() + timedelta(offset)).isoformat()

    db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    db.row_factory = sqlite3.Row
    db.executescript(SCHEMA)
    db.executemany("INSERT INTO subscribers (name, email, audience, status) VALUES (?, ?, ?, ?)", SUBSCRIBERS)
    campaigns = [
        (11, "New season announced", "general", "sent", day(-24)),
        (12, "Backstage tour invitation", "members", "sent", day(-6)),
        (13, "Macbeth: tickets on sale", "general", "draft", None),
        (14, "Ushers wanted", "volunteers", "draft", None),
        (15, "Gala dinner", "members", "scheduled", day(18)),
    ]
    db.executemany("INSERT INTO campaigns VALUES (?, ?, ?, ?, ?)", campaigns)
    db.executemany("INSERT INTO reports VALUES (?, ?, ?, ?)", REPORTS)
    return db


def make_app(italian=False):
    db = open_database()

    def rows(query, *values):
        return [dict(row) for row in db.execute(query, values)]

    def edit_subscriber(statement, email, *values):
        found = rows(f"{statement} WHERE email = ? RETURNING *", *values, email.strip())
        return found[0] if found else {"error": f"No subscriber has the address {email}."}

    def edit_campaign(assignments, campaign_id, *values):
        query = f"UPDATE campaigns SET {assignments} WHERE id = ? AND status != 'sent' RETURNING *"
        if found := rows(query, *values, campaign_id):
            return found[0]
        if rows("SELECT id FROM campaigns WHERE id = ?", campaign_id):
            return {"error": f"Campaign {campaign_id} has already gone out and cannot be changed."}
        return {"error": f"There is no campaign {campaign_id}."}

    @tool
    def find_subscribers(
        query: Annotated[str, Field(description="Part of a name or an address. Empty for everyone")] = "",
        audience: Audience | None = None,
    ) -> list[dict]:
        """Search the subscribers, and show their address, list and status."""
        found = rows("SELECT * FROM subscribers WHERE name || ' ' || email LIKE ?", f"%{query.strip()}%")
        return [row for row in found if audience in (None, row["audience"])]

    @tool(side_effect="reversible")
    def add_subscriber(
        name: Annotated[str, Field(description="The person's name")], email: Email, audience: Audience = "general"
    ) -> dict:
        """Sign someone up to a mailing list."""
        if "@" not in email:
            return {"error": f"{email} is not an email address."}
        query = "INSERT INTO subscribers (name, email, audience) VALUES (?, ?, ?) RETURNING *"
        try:
            return rows(query, name, email.strip(), audience)[0]
        except sqlite3.IntegrityError:
            return {"error": f"Not added: {email} is already a subscriber."}

    @tool(side_effect="reversible")
    def move_subscriber(email: Email, audience: Audience) -> dict:
        """Move a subscriber to another mailing list."""
        return edit_subscriber("UPDATE subscribers SET audience = ?", email, audience)

    @tool(side_effect="reversible")
    def unsubscribe(email: Email) -> dict:
        """Stop all mail to a subscriber, and keep their record."""
        return edit_subscriber("UPDATE subscribers SET status = 'unsubscribed'", email)

    @tool(side_effect="irreversible", question=None if italian else "Erase all that we hold on {email}?")
    def erase_subscriber(email: Email) -> dict:
        """Permanently delete all data about a subscriber, as for a privacy request."""
        result = edit_subscriber("DELETE FROM subscribers", email)
        return result if "error" in result else {"erased": result["email"]}

    @tool
    def list_campaigns(
        status: Annotated[Literal["draft", "scheduled", "sent"] | None, Field(description="Omit for all")] = None,
    ) -> list[dict]:
        """List the email campaigns, with their id, subject, list, status and sending date."""
        return [row for row in rows("SELECT * FROM campaigns") if status in (None, row["status"])]

    @tool
    def get_campaign_report(campaign_id: CampaignId) -> dict:
        """Show how many people received, opened and clicked a campaign that was sent."""
        found = rows(
            "SELECT subject, delivered, opened, clicked, round(100.0 * opened / delivered) AS open_rate_percent"
            " FROM reports JOIN campaigns ON id = campaign_id WHERE id = ?",
            campaign_id,
        )
        return found[0] if found else {"error": f"There is no report for campaign {campaign_id} yet."}

    @tool(side_effect="reversible")
    def create_draft(subject: Subject, audience: Audience) -> dict:
        """Start a draft campaign. Its body is written later, in the editor."""
        return rows("INSERT INTO campaigns (subject, audience) VALUES (?, ?) RETURNING *", subject, audience)[0]

    @tool(side_effect="reversible")
    def change_subject(campaign_id: CampaignId, subject: Subject) -> dict:
        """Change the subject line of a campaign."""
        return edit_campaign("subject = ?", campaign_id, subject)

    @tool(side_effect="reversible")
    def schedule_campaign(
        campaign_id: CampaignId, send_on: Annotated[date, Field(description="The day on which it goes out")]
    ) -> dict:
        """Set or move the day on which a campaign is sent."""
        if send_on < date.today():
            return {"error": "That day has passed."}
        return edit_campaign("status = 'scheduled', send_on = ?", campaign_id, send_on.isoformat())

    @tool(side_effect="reversible")
    def send_preview(campaign_id: CampaignId, to: Annotated[str, Field(description="An email address")]) -> dict:
        """Email a test copy of a campaign to one address."""
        if "@" not in to:
            return {"error": f"{to} is not an email address."}
        found = rows("INSERT INTO previews SELECT id, ? FROM campaigns WHERE id = ? RETURNING *", to, campaign_id)
        return {"preview_sent": found[0]} if found else {"error": f"There is no campaign {campaign_id}."}

    @tool(side_effect="irreversible")
    def send_campaign(campaign_id: CampaignId) -> dict:
        """Send a campaign to its whole list right now."""
        return edit_campaign("status = 'sent', send_on = ?", campaign_id, date.today().isoformat())

    def state():
        tables = {
            name: {row["id"]: row for row in rows(f"SELECT * FROM {name}")} for name in ("subscribers", "campaigns")
        }
        return {**tables, "previews": rows("SELECT * FROM previews")}

    tools = [
        *(find_subscribers, add_subscriber, move_subscriber, unsubscribe, erase_subscriber, list_campaigns),
        *(get_campaign_report, create_draft, change_subject, schedule_campaign, send_preview, send_campaign),
    ]
    settings = {"system": "You help the Lantern Theatre's staff run its email newsletter. Keep replies short."}
    if italian:
        system = "Aiuti lo staff del Teatro Lanterna a gestire la newsletter. Rispondi in breve."
        settings = {"system": system, "texts": ITALIAN}
    return App(tools, state, settings, DEEDS)
