import base64
import datetime
import ipaddress
import json
import ssl
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agentx.components import ModelUnavailable
from agentx.providers import model


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    public = builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "server.pem").write_bytes(public + private)
    return path


@pytest.fixture
def answering():
    servers = []

    def start(body, kind, certificate=None):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                self.wfile.write(
                    b"HTTP/1.0 200 OK\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n" % (kind, len(body))
                )
                self.wfile.write(body)

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


async def test_certificates_are_checked_and_the_variable_adds_one(answering, certificate, ask, monkeypatch):
    url = answering(b'{"choices": [{"message": {"content": "Hi"}}]}', b"application/json", certificate)
    with pytest.raises(ModelUnavailable, match="SSL_CERT_FILE") as caught:
        await ask(model("vllm:m", base_url=url))
    assert not caught.value.retryable
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await ask(model("vllm:m", base_url=url))).message.text == "Hi"


def aws_frame(event):
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    pairs = [(b":message-type", b"event"), (b":event-type", b"chunk")]
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in pairs)
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


async def test_bedrocks_binary_stream_is_read(answering, ask):
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    ]
    url = answering(b"".join(map(aws_frame, events)), b"application/vnd.amazon.eventstream")
    async with anthropic.AsyncAnthropicBedrock(base_url=url, aws_region="r", api_key="t") as client:
        reply = await ask(model("anthropic:us.claude", client=client, max_retries=0))
    assert (reply.message.text, reply.usage.total_tokens) == ("Hi", 5)
