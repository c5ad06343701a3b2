import base64
import hashlib
import ssl
import subprocess

import pytest

from agentx.browser import find_chromium
from agentx.components import ToolError, in_thread


@pytest.fixture
def key(site, program, tmp_path):
    """Turns the site to HTTPS, with a certificate that it signed itself. Gives the public key."""

    def openssl(words):
        return subprocess.run([program("openssl"), *words.split()], cwd=tmp_path, capture_output=True, check=True)

    openssl("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout key -out cert")
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site.socket = tls.wrap_socket(site.socket, server_side=True, do_handshake_on_connect=False)
    site.url = site.url.replace("http", "https")
    return openssl("pkey -in key -pubout -outform der").stdout


async def test_a_trusted_site_works_through_the_proxy(make_user, site, key, tmp_path):
    # Chromium takes no file of certificates, but it can be told to trust one key.
    trust = f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(key).digest()).decode()}"
    (trusting := tmp_path / "chromium").write_text(f'#!/bin/sh\nexec "{await in_thread(find_chromium)}" {trust} "$@"')
    trusting.chmod(0o755)
    site.pages["/next"] = "<script>document.write(location.protocol)</script>"
    user = make_user(executable=trusting)
    await user.visit("<a href=/next>Next</a>")
    assert "\nhttps:\n" in await user.click("Next")


async def test_an_untrusted_certificate_is_named_and_nothing_is_sent(make_user, site, other_site, key):
    user = make_user(allow_hosts=["127.0.0.1", "localhost"])
    with pytest.raises(ToolError, match="certificate is not trusted"):
        await user.visit("Private")
    other_site.pages["/"] = f"<a href={site.url}>Onward</a>"
    await user("open", url=other_site.url)
    clicked = await user.click("Onward")
    assert "certificate is not trusted" in clicked and "[ref=" not in clicked
    assert not site.requests
