// Drives the official client through a list of turns, and prints what it made of each.
import { createRequire } from "node:module";

const [folder, url, token, turns] = process.argv.slice(2);
const { HttpAgent } = createRequire(`${folder}/`)("@ag-ui/client");
const agent = new HttpAgent({ url, threadId: "thread", headers: { Authorization: `Bearer ${token}` } });
const seen = [];
for (const { add = [], answer, ...parameters } of JSON.parse(turns)) {
  add.forEach((message) => agent.addMessage(message));
  if (answer) parameters.resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, ...answer }));
  const events = [];
  let error = null;
  await agent
    .runAgent(parameters, { onEvent: ({ event }) => void events.push(event) })
    .catch((thrown) => (error = String(thrown)));
  seen.push({ events, error, messages: structuredClone(agent.messages), interrupts: agent.pendingInterrupts });
}
console.log(JSON.stringify(seen));
