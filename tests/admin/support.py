"""Reading the admin's tables, and answering its questions."""

from html.parser import HTMLParser

ROOT = "/admin/accounting/"


def rows(response, name):
    return [[cell["text"] for cell in row] for row in response.context[name]["rows"]]


def moves(response):
    return [(row[0], row[1], row[3]) for row in rows(response, "table")]


def confirm(client, question):
    """Post the page's own hidden fields, as a browser would."""
    data = {}

    class Fields(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found = dict(attributes)
            if tag == "input" and found.get("type") == "hidden":
                data.setdefault(found["name"], []).append(found["value"])

    Fields().feed(question.text)
    return client.post(question.request["PATH_INFO"], data)
