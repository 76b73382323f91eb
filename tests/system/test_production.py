"""The settings and the nginx block of the production guide, with only paths, ports and names changed."""

import http.client
import re
import ssl
from urllib.parse import urlencode

from tests.support.certificates import loopback_certificate
from tests.support.processes import ROOT, accepts, background, free_port

MANUAL = re.sub(r"\bSECRET\b", "s" * 64, (ROOT / "docs/operators/production.md").read_text())
TOKEN = "t" * 32


def nginx(folder, port, upstream):
    certificate, key = loopback_certificate(folder)
    block = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
    for written, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "http://127.0.0.1:8000": upstream,
        "/etc/ssl/certs/usage.pem": certificate,
        "/etc/ssl/private/usage.key": key,
    }.items():
        assert written in block
        block = block.replace(written, str(here))
    scratch = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {scratch} {block} }}"
    )
    return background(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])


def test_behind_nginx_one_persons_failed_logins_lock_out_nobody_else(site, tmp_path):
    written = dict(re.findall(r"^HPCREPORT_(\w+)=(.*)", MANUAL, re.MULTILINE))
    site.settings |= {name: value for name, value in written.items() if re.search("PUBLIC|PROX", name)}
    site.run("shell", "-c", "User.objects.create_superuser('root', password='right')")
    port = free_port()

    def log_in(password, source):
        trust = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
        client = http.client.HTTPSConnection("127.0.0.1", port, source_address=(source, 0), context=trust)
        form = urlencode({"username": "root", "password": password, "csrfmiddlewaretoken": TOKEN})
        headers = {
            "Host": "usage.example.org",
            "Origin": written["PUBLIC_URL"],
            "Cookie": f"csrftoken={TOKEN}",
            "Content-Type": "application/x-www-form-urlencoded",
            "Connection": "close",
        }
        client.request("POST", "/admin/login/", form, headers)
        with client.getresponse() as response:
            return response.status, response.getheader("Location")

    address = f"127.0.0.1:{free_port()}"
    server = background([*site.program, "serve", "--bind", address], env=site.environment, cwd=tmp_path)
    with server as web, nginx(tmp_path, port, f"http://{address}") as proxy:
        web.wait_until(lambda: "Serving" in web.output and accepts(int(address.partition(":")[2])))
        proxy.wait_until(lambda: accepts(port))
        assert [log_in("wrong", "127.0.0.2")[0] for _ in range(5)] == [200] * 4 + [429]
        assert log_in("right", "127.0.0.3") == (302, "/admin/")
