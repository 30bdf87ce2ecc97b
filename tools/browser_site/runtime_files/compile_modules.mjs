// Import some modules under Pyodide, and print the bytecode of every module that this loads.
// Usage: node compile_modules.mjs DISTRIBUTION_DIRECTORY MODULE...
// The output is a JSON object that maps each source path to its .pyc file, in hexadecimal.

import { pathToFileURL } from "node:url";

const [directory, ...moduleNames] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${directory}/pyodide.mjs`));
const pyodide = await loadPyodide({ indexURL: directory, stdout: console.error });
const source = `
import importlib.util, json, marshal, sys

for name in module_names:
    importlib.import_module(name)
header = importlib.util.MAGIC_NUMBER + bytes(12)
specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
json.dumps({
    spec.origin: (header + marshal.dumps(spec.loader.get_code(spec.name))).hex()
    for spec in specs
    if spec and spec.has_location and spec.origin.endswith(".py")
})
`;
console.log(pyodide.runPython(source, { globals: pyodide.toPy({ module_names: moduleNames }) }));
