// JupyterLite's Python kernel under Pyodide, with JSON lines on stdio in place of a web page.
// Usage: node pyodide_kernel.mjs DISTRIBUTION_DIRECTORY HOST_DIRECTORY [PACKAGE...]

import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [distributionDirectory, hostDirectory, ...packages] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${distributionDirectory}/pyodide.mjs`));
const pyodide = await loadPyodide({
  indexURL: distributionDirectory,
  packages,
  stdout: () => {}, // The package loader reports its progress there.
  stdin: () => null,
});
pyodide.mountNodeFS("/host", hostDirectory);
pyodide.runPython("import piplite.piplite, pyodide_kernel");
const { kernel_instance: kernel, stdout_stream, stderr_stream } = pyodide.globals.get("pyodide_kernel");
const { display_pub: publisher, displayhook } = kernel.interpreter;

const toJs = (value) => value?.toJs?.({ dict_converter: Object.fromEntries }) ?? value;
let outputs = [];
let commMessages = [];

function addDisplay(data, metadata) {
  outputs.push({ output_type: "display_data", data: toJs(data), metadata: toJs(metadata) ?? {} });
}

function addStream(name, text) {
  if (outputs.at(-1)?.name === name) outputs.at(-1).text += text;
  else outputs.push({ output_type: "stream", name, text });
}

stdout_stream.publish_stream_callback = stderr_stream.publish_stream_callback = addStream;
publisher.display_data_callback = addDisplay;
displayhook.publish_execution_result = (count, data, metadata) => addDisplay(data, metadata);
kernel.interpreter.send_comm = (type, content) => commMessages.push(toJs(content));

for await (const line of createInterface({ input: process.stdin })) {
  const { code, comm_message: commMessage } = JSON.parse(line);
  [outputs, commMessages] = [[], []];
  let reply = {};
  if (commMessage) {
    const message = pyodide.toPy({ content: commMessage, buffers: [] });
    kernel.comm_manager.comm_msg(undefined, undefined, message);
  } else {
    reply = toJs(await kernel.run(code));
  }
  const response = {
    outputs,
    error: reply.traceback?.join("\n") ?? null,
    comm_messages: commMessages,
    loaded_packages: Object.keys(pyodide.loadedPackages),
  };
  console.log(JSON.stringify(response));
}
