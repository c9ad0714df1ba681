// node client.mjs URL COMMAND...: runs the workflow `job` over stdio and over HTTP, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [url, command, ...args] = process.argv.slice(2);
const requestInit = { headers: { Authorization: `Bearer ${process.env.HANDRAIL_TOKEN}` } };
const stdio = () => new StdioClientTransport({ command, args, env: process.env });
const http = (mode) => new StreamableHTTPClientTransport(new URL(`${url}/${mode}`), { requestInit });

async function run(transport, mode) {
  const seen = { progress: [] };
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "1" }, options);
  client.setRequestHandler("elicitation/create", ({ params }) => {
    seen.dialog = params.message;
    return { action: "accept", content: { approve: true } };
  });
  await client.connect(transport(mode));
  try {
    seen.protocol = client.getNegotiatedProtocolVersion();
    seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
    seen.prompts = (await client.listPrompts()).prompts.map((prompt) => prompt.name);
    seen.brief = (await client.getPrompt({ name: "job", arguments: { task: "Do it." } })).messages[0].content.text;
    const report = { name: "report_workflow_stage", arguments: { summary: "My report." } };
    const onprogress = ({ message }) => seen.progress.push(message);
    seen.result = (await client.callTool(report, { onprogress })).content[0].text;
  } finally {
    await client.close();
  }
  return seen;
}

for (const [transport, mode] of [[stdio, "legacy"], [http, "legacy"], [http, "auto"]]) {
  console.log(JSON.stringify(await run(transport, mode)));
}
