"""Read a PDF, extract checked fields from it, and let an agent search it. Needs agentx-document."""

from datetime import date
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from agentx.components.testing import ScriptedModel, call
from agentx.document import documents, extract, read
from agentx.runtime import Agent

PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R>> endobj
4 0 obj <<>> stream
BT /Helvetica 12 Tf 16 TL 40 170 Td (Issued: 5 March 2024)' (Due: 04/05/2024)' (Total: 1.234,50 EUR)' ET
endstream endobj
trailer <</Root 1 0 R>>
"""


class Invoice(BaseModel):
    issued: date
    due: date | None = None
    total: Decimal


for name, finding in extract(read(PDF), Invoice).fields.items():
    print(name, finding.status, finding.value or finding.reason, finding.evidence)

with TemporaryDirectory() as folder:
    Path(folder, "invoice.pdf").write_bytes(PDF)
    model = ScriptedModel([call("document_search", path="invoice.pdf", query="total"), "1,234.50 EUR, on page 1."])
    print(Agent(model, tools=[documents(folder)]).run_sync("What is the total of invoice.pdf?").output)
