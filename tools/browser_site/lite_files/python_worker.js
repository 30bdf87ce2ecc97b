// The worker's entry point. JupyterLite's kernel gets its Pyodide from python_runtime.js.

import "./python_runtime.js";
import "./jupyterlite_kernel.js";
