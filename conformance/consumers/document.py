"""A scanned PDF, read from several threads, with no runtime."""

import io
from concurrent.futures import ThreadPoolExecutor

from PIL import Image, ImageDraw, ImageFont

from agentx.core import AgentXError
from agentx.document import read

scan, pdf = Image.new("L", (1600, 600), 255), io.BytesIO()
ImageDraw.Draw(scan).text((100, 100), "The total is 1250 euros", font=ImageFont.load_default(60))
scan.save(pdf, "PDF", resolution=200)

with ThreadPoolExecutor() as pool:
    first, second, damaged = (pool.submit(read, data) for data in (pdf.getvalue(), pdf.getvalue(), b"%PDF-1.7 no"))
assert "1250 euros" in first.result().text == second.result().text
assert first.result().locate("1250").page == 1
assert isinstance(damaged.exception(), AgentXError)
