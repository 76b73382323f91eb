import http.client

SECRET = "s" * 32


def test_the_server_does_not_take_underscores_for_the_proxys_header(site):
    site.settings |= {"TRUSTED_PROXIES": "127.0.0.1", "PROXY_SECRET": SECRET, "SSO_HEADER": "Remote-User"}
    site.run("createsuperuser", "--no-input", "--username=root", "--email=root@example.org")

    with site.serving("serve") as (url, _):

        def status(header):
            # Unlike urllib, it sends a header's name as it is.
            connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
            connection.request("GET", "/admin/", headers={"X-Hpcreport-Proxy-Secret": SECRET, header: "root"})
            with connection.getresponse() as response:
                return response.status

        assert (status("Remote-User"), status("Remote_User")) == (200, 302)
