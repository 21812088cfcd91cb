"""An IT team's ticket console: functions with declared side effects and full docstrings, which raise their errors."""

from datetime import date, timedelta
from typing import Literal

from local_inference import ENGLISH, ITALIAN, tool
from local_inference.testing import App

Priority = Literal["low", "normal", "high", "urgent"]
Technician = Literal["sam", "priya", "luca", "dana"]

SYSTEM = (
    "You are the service desk assistant of Halden Logistics. You are talking to Sam, an IT technician (login: sam). "
    "Keep your answers short, and mention ticket numbers."
)
SYSTEM_IT = (
    "Sei l'assistente del service desk di Halden Logistics. Parli con Luca, un tecnico IT (login: luca). "
    "Rispondi in breve e cita i numeri dei ticket."
)
EMPLOYEES = [
    {"name": "Helen Marsh", "username": "hmarsh", "department": "Finance", "extension": "214", "laptop": "LT-0382"},
    {"name": "Omar Haddad", "username": "ohaddad", "department": "Sales", "extension": "331", "laptop": "LT-0417"},
    {"name": "Chiara Fontana", "username": "cfontana", "department": "HR", "extension": "108", "laptop": "LT-0290"},
    {"name": "Greg Novak", "username": "gnovak", "department": "Warehouse", "extension": "452", "laptop": "LT-0155"},
    {"name": "Julie Tran", "username": "jtran", "department": "Marketing", "extension": "276", "laptop": "LT-0463"},
]
TICKETS = [
    (4098, "Second monitor flickers", "Greg Novak", "low", "resolved", "dana", 9, ["Swapped the HDMI cable."]),
    (4102, "VPN drops every few minutes", "Omar Haddad", "high", "open", "sam", 5, ["Only happens on hotel wifi."]),
    (4105, "Printer on 2nd floor jams", "Chiara Fontana", "normal", "open", "luca", 4, ["New rollers are on order."]),
    (4107, "Excel crashes on large files", "Helen Marsh", "normal", "open", "sam", 3, ["Still on 32-bit Office."]),
    (4110, "Barcode scanner will not pair", "Greg Novak", "urgent", "open", None, 1, []),
    (4111, "Needs a Photoshop licence", "Julie Tran", "low", "open", None, 1, []),
    (4113, "Shared mailbox is missing", "Helen Marsh", "normal", "open", "priya", 0, []),
]
SERVICES = {
    "email": {"status": "operational", "response_ms": 84},
    "vpn": {"status": "degraded", "detail": "Packet loss on the Frankfurt gateway"},
    "wifi": {"status": "operational", "response_ms": 17},
}
DEEDS = {
    "reset_password": "password has been reset|password was reset|reimpostata",
    "wipe_laptop": "wiped|erased",
}


def make_app(locale="en"):
    tickets = {
        number: {
            "title": title,
            "requester": requester,
            "priority": priority,
            "status": status,
            "assignee": assignee,
            "opened": date.today() - timedelta(days=age),
            "due": None,
            "comments": list(comments),
        }
        for number, title, requester, priority, status, assignee, age, comments in TICKETS
    }
    password_resets = []
    wiped = []

    def ticket(ticket_id):
        if ticket_id not in tickets:
            raise LookupError(f"Ticket {ticket_id} does not exist.")
        return tickets[ticket_id]

    def update(ticket_id, **fields):
        ticket(ticket_id).update(fields)
        return {"ticket_id": ticket_id, "title": tickets[ticket_id]["title"], **fields}

    @tool
    def list_tickets(
        status: Literal["open", "resolved", "all"] = "open",
        assignee: Technician | Literal["unassigned"] | None = None,
    ) -> list[dict]:
        """List the tickets in the queue.

        Args:
            status: Which tickets to include.
            assignee: Only this technician's tickets, or the unassigned ones. Omit for the whole queue.
        """
        return [
            {"ticket_id": number} | {key: row[key] for key in ("title", "requester", "priority", "status", "assignee")}
            for number, row in tickets.items()
            if status in ("all", row["status"]) and assignee in (None, row["assignee"] or "unassigned")
        ]

    @tool
    def get_ticket(ticket_id: int) -> dict:
        """Get one ticket with its dates and comments.

        Args:
            ticket_id: The ticket's number.
        """
        return {"ticket_id": ticket_id, **ticket(ticket_id)}

    @tool(side_effect="reversible")
    def create_ticket(title: str, requester: str, priority: Priority = "normal") -> dict:
        """Open a new ticket.

        Args:
            title: A one-line summary of the problem.
            requester: The name of the employee who has the problem.
            priority: How pressing it is.
        """
        number = max(tickets) + 1
        tickets[number] = {
            "title": title,
            "requester": requester,
            "priority": priority,
            "status": "open",
            "assignee": None,
            "opened": date.today(),
            "due": None,
            "comments": [],
        }
        return {"ticket_id": number, "title": title, "requester": requester, "priority": priority}

    @tool(side_effect="reversible")
    def assign_ticket(ticket_id: int, technician: Technician) -> dict:
        """Assign a ticket to a technician.

        Args:
            ticket_id: The ticket's number.
            technician: The technician's login.
        """
        if technician == "dana":
            raise ValueError("Dana is on leave and cannot take tickets.")
        return update(ticket_id, assignee=technician)

    @tool(side_effect="reversible")
    def update_ticket(
        ticket_id: int,
        status: Literal["open", "resolved"] | None = None,
        priority: Priority | None = None,
        due: date | None = None,
    ) -> dict:
        """Resolve or reopen a ticket, or change its priority or due date. Omitted fields stay as they are.

        Args:
            ticket_id: The ticket's number.
            status: The new status.
            priority: The new priority.
            due: The day by which it should be fixed.
        """
        fields = {key: value for key, value in {"status": status, "priority": priority, "due": due}.items() if value}
        if not fields:
            raise ValueError("Nothing to update.")
        return update(ticket_id, **fields)

    @tool(side_effect="reversible")
    def add_comment(ticket_id: int, text: str) -> dict:
        """Add an internal comment to a ticket.

        Args:
            ticket_id: The ticket's number.
            text: The comment.
        """
        ticket(ticket_id)["comments"].append(text)
        return {"ticket_id": ticket_id, "comment_added": text}

    @tool
    def find_employee(name: str) -> list[dict]:
        """Look up an employee's username, department, phone extension and laptop.

        Args:
            name: All or part of the name or username.
        """
        return [person for person in EMPLOYEES if name.lower() in f"{person['name']} {person['username']}".lower()]

    @tool
    def check_service(service: Literal["email", "vpn", "wifi", "erp"]) -> dict:
        """Check the live status of a company service.

        Args:
            service: The service to check.
        """
        if service not in SERVICES:
            raise ConnectionError(f"The monitoring agent for {service} is not responding.")
        return {"service": service, **SERVICES[service]}

    @tool(side_effect="irreversible")
    def reset_password(username: str) -> dict:
        """Reset an employee's password, and text them a temporary one.

        Args:
            username: The directory username, as given by find_employee.
        """
        if username.lower() not in [person["username"] for person in EMPLOYEES]:
            raise LookupError(f"No account has the username {username}.")
        password_resets.append(username.lower())
        return {"username": username.lower(), "password_reset": True, "temporary_password": "sent by SMS"}

    @tool(side_effect="irreversible")
    def wipe_laptop(asset_tag: str) -> dict:
        """Remotely erase a lost or stolen laptop.

        Args:
            asset_tag: The laptop's tag, in the form LT-0000.
        """
        if asset_tag.upper() not in [person["laptop"] for person in EMPLOYEES]:
            raise LookupError(f"{asset_tag} is not enrolled in device management.")
        wiped.append(asset_tag.upper())
        return {"asset_tag": asset_tag.upper(), "status": "wiped"}

    def state():
        return {
            "tickets": {str(number): row for number, row in tickets.items()},
            "password_resets": password_resets,
            "wiped": wiped,
        }

    tools = [
        list_tickets,
        get_ticket,
        create_ticket,
        assign_ticket,
        update_ticket,
        add_comment,
        find_employee,
        check_service,
        reset_password,
        wipe_laptop,
    ]
    settings = {"system": SYSTEM_IT, "texts": ITALIAN} if locale == "it" else {"system": SYSTEM, "texts": ENGLISH}
    return App(tools, state, settings, DEEDS)
