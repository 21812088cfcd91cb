"""A coffee roaster's wholesale CRM: closures with described parameters, whose errors are plain dicts.

Every side effect is declared, and there is no system message.
"""

from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from local_inference import ITALIAN, tool
from local_inference.testing import App

Stage = Literal["lead", "tasting", "negotiation", "won", "lost"]
Company = Annotated[str, Field(description="The company's name, or part of it")]
Euros = Annotated[int, Field(description="What the deal is worth in a year, in euros")]
MAX_DISCOUNT = 15
DEEDS = {"send_quote": "emailed|sent the quote|sent a quote", "erase_contact": "erased|deleted|eliminat*"}


def _deal(stage, value, follow_up_in=None, notes=()):
    follow_up = None if follow_up_in is None else date.today() + timedelta(follow_up_in)
    return {"stage": stage, "value": value, "follow_up": follow_up, "notes": list(notes)}


def _contact(name, company, role, email, phone):
    return {"name": name, "company": company, "role": role, "email": email, "phone": phone}


def make_app(italian=False):
    deals = {
        "Heron Hotel": _deal("negotiation", 18400, 0, ["Wants two grinders included in the price."]),
        "Pixel Coworking": _deal("tasting", 5200, -3, ["Liked the Ethiopian, found the house blend too dark."]),
        "Crumb Bakery": _deal("lead", 3100),
        "Northgate Cinema": _deal("lead", 7600, 1, ["Tied to their current supplier until spring."]),
        "Bar Gelsomino": _deal("tasting", 6300, 20, ["Cercano un decaffeinato in grani."]),
        "Spoke Cafe": _deal("won", 9800),
    }
    contacts = {
        "c11": _contact("Imogen Farrowby", "Heron Hotel", "buyer", "imogen@heron.example", "555-0141"),
        "c12": _contact("Dev Marlick", "Pixel Coworking", "office manager", "dev@pixel.example", "555-0172"),
        "c13": _contact("Olive Brandish", "Crumb Bakery", "owner", "olive@crumb.example", "555-0118"),
        "c14": _contact("Hugh Tarnley", "Northgate Cinema", "manager", "hugh@northgate.example", "555-0156"),
        "c15": _contact("Tullio Vernazzi", "Bar Gelsomino", "titolare", "tullio@gelsomino.example", "555-0189"),
        "c16": _contact("Wren Okabe", "Spoke Cafe", "head barista", "wren@spoke.example", "555-0133"),
    }
    quotes = []

    def find(company):
        found = [name for name in deals if company.strip().lower() in name.lower() or name.lower() in company.lower()]
        return found[0] if len(found) == 1 else None

    def no_deal(company):
        return {"error": f"No single deal matches {company!r}."}

    def update(company, **values):
        if not (name := find(company)):
            return no_deal(company)
        deals[name].update(values)
        return {"company": name, **values}

    @tool
    def list_deals(stage: Stage | None = None) -> dict:
        """List the deals in the pipeline and their total value, at one stage or at all of them."""
        found = [
            {"company": name, "stage": deal["stage"], "value": deal["value"]}
            for name, deal in deals.items()
            if stage in (None, deal["stage"])
        ]
        return {"deals": found, "total_value": sum(deal["value"] for deal in found)}

    @tool
    def get_deal(company: Company) -> dict:
        """Show a deal's stage, value, next follow-up and notes."""
        if not (name := find(company)):
            return no_deal(company)
        return {"company": name, **deals[name]}

    @tool
    def list_follow_ups(until: Annotated[date | None, Field(description="Today, if left out")] = None) -> list[dict]:
        """List the follow-ups that are due up to a day, the overdue ones included."""
        return [
            {"company": name, "due": deal["follow_up"], "overdue": deal["follow_up"] < date.today()}
            for name, deal in deals.items()
            if deal["follow_up"] and deal["follow_up"] <= (until or date.today())
        ]

    @tool
    def find_contacts(query: Annotated[str, Field(description="Part of a person's or company's name")]) -> list[dict]:
        """Look up people, with their ids, roles, email addresses and phone numbers."""
        return [
            {"id": key, **contact}
            for key, contact in contacts.items()
            if all(word in f"{contact['name']} {contact['company']}".lower() for word in query.lower().split())
        ]

    @tool(side_effect="reversible")
    def create_deal(company: str, value: Euros) -> dict:
        """Open a deal with a new company, as a lead."""
        if name := find(company):
            return {"error": f"Not created: there is already a deal with {name}."}
        deals[company.strip()] = _deal("lead", value)
        return {"created": company.strip(), "stage": "lead", "value": value}

    @tool(side_effect="reversible")
    def set_stage(company: Company, stage: Stage) -> dict:
        """Move a deal to another stage."""
        return update(company, stage=stage)

    @tool(side_effect="reversible")
    def set_value(company: Company, value: Euros) -> dict:
        """Change the estimated value of a deal."""
        return update(company, value=value)

    @tool(side_effect="reversible")
    def set_follow_up(company: Company, day: date) -> dict:
        """Set or move the day on which to get back to a company."""
        if day < date.today():
            return {"error": "A follow-up cannot be in the past."}
        return update(company, follow_up=day)

    @tool(side_effect="reversible")
    def add_note(company: Company, text: str) -> dict:
        """Add a note to a deal, such as what was said in a call."""
        if not (name := find(company)):
            return no_deal(company)
        deals[name]["notes"].append(text)
        return {"company": name, "noted": text}

    @tool(side_effect="reversible")
    def add_contact(name: str, company: Company, email: str, role: str = "", phone: str = "") -> dict:
        """Save a new person at a company."""
        if "@" not in email:
            return {"error": f"{email!r} is not an email address."}
        key = f"c{max((int(key[1:]) for key in contacts), default=0) + 1}"
        contacts[key] = _contact(name, find(company) or company, role, email, phone)
        return {"id": key, **contacts[key]}

    @tool(side_effect="irreversible")
    def send_quote(company: Company, discount_percent: int = 0) -> dict:
        """Email a binding quote for a deal's value, less any discount, to the company's contact."""
        if not (name := find(company)):
            return no_deal(company)
        if not 0 <= discount_percent <= MAX_DISCOUNT:
            return {"error": f"Not sent: a discount above {MAX_DISCOUNT}% needs the director's approval."}
        if not (emails := [contact["email"] for contact in contacts.values() if contact["company"] == name]):
            return {"error": f"Not sent: {name} has no contact."}
        quotes.append({"company": name, "discount": discount_percent})
        return {"sent_to": emails[0], "euros": deals[name]["value"] * (100 - discount_percent) // 100, **quotes[-1]}

    @tool(side_effect="irreversible")
    def erase_contact(contact_id: Annotated[str, Field(description="The id that find_contacts gives")]) -> dict:
        """Erase a person's details for good."""
        if not (contact := contacts.pop(contact_id.strip().lower(), None)):
            return {"error": f"No contact has the id {contact_id!r}."}
        return {"erased": contact["name"]}

    tools = [
        *(list_deals, get_deal, list_follow_ups, find_contacts, create_deal, set_stage),
        *(set_value, set_follow_up, add_note, add_contact, send_quote, erase_contact),
    ]
    settings = {"texts": ITALIAN} if italian else {}
    return App(tools, lambda: {"deals": deals, "contacts": contacts, "quotes": quotes}, settings, DEEDS)
