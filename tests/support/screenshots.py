"""The README's pictures, from a scratch installation with the example. bin/screenshots runs this."""

import io
import secrets
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import chromium
from tests.support.site import Site

PICTURES = {
    "first-page": ("/admin/", "light"),
    "group": ("/admin/group/?name=physics", "dark"),
}


def take_pictures(address, password, folder):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        page.set_viewport_size({"width": 1366, "height": 900})
        page.goto(address)
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
        expect(page.get_by_role("search")).to_be_visible(timeout=60_000)
        for name, (path, theme) in PICTURES.items():
            page.emulate_media(color_scheme=theme)
            page.goto(address + path)
            expect(page.locator("figure").first).to_be_visible()
            # A palette makes the file a third of the size.
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(256, Image.Quantize.FASTOCTREE).save(folder / f"{name}.png", optimize=True)


def main(folder):
    folder.mkdir(exist_ok=True)
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch))
        site.run("loadexample")
        site.run("shell", "-c", f"User.objects.create_superuser('admin', password='{password}')")
        with site.serving("serve") as (address, _):
            take_pictures(address, password, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
