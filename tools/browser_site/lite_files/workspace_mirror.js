// Inside a worker: the copy of the workspace in Emscripten's file system.

const IGNORED_NAME_PATTERN = /^(\.\w+\.tmp|__pycache__)$/;

/** A file is `{path, content, modifiedAt}`, with `path` relative to `root`. A deleted one has no `content`. */
export class WorkspaceMirror {
  #fileSystem;
  #root;
  #onChanges;
  #signatures = new Map();

  /** `onChanges` receives the files that Python has changed. */
  constructor(fileSystem, root, onChanges) {
    this.#fileSystem = fileSystem;
    this.#root = root;
    this.#onChanges = onChanges;
  }

  /** Write `content` to `absolutePath`, and create its directory. */
  writeFile(absolutePath, content) {
    this.#fileSystem.mkdirTree(absolutePath.slice(0, absolutePath.lastIndexOf("/")));
    this.#fileSystem.writeFile(absolutePath, content);
  }

  /** Apply the page's changed `files`. */
  applyChanges(files) {
    this.reportChanges();
    for (const { path, content, modifiedAt } of files) {
      const absolutePath = `${this.#root}/${path}`;
      if (content) {
        this.writeFile(absolutePath, content);
        this.#fileSystem.utime(absolutePath, modifiedAt, modifiedAt);
        this.#signatures.set(path, getSignature(this.#fileSystem.stat(absolutePath)));
      } else if (this.#signatures.delete(path)) {
        this.#fileSystem.unlink(absolutePath);
      }
    }
  }

  /** Pass each file that Python has written or deleted since the last call to `onChanges`. */
  reportChanges() {
    const signatures = new Map();
    const files = [];
    for (const [path, stat] of this.#listFiles("")) {
      signatures.set(path, getSignature(stat));
      if (signatures.get(path) === this.#signatures.get(path)) continue;
      files.push({ path, content: this.#fileSystem.readFile(`${this.#root}/${path}`), modifiedAt: +stat.mtime });
    }
    for (const path of this.#signatures.keys()) if (!signatures.has(path)) files.push({ path });
    this.#signatures = signatures;
    if (files.length) this.#onChanges(files);
  }

  /** Answers are saved by an atomic rename. Report each at once, since its cell may never return. */
  reportOnRename() {
    const { rename } = this.#fileSystem;
    this.#fileSystem.rename = (...paths) => {
      rename(...paths);
      this.reportChanges();
    };
  }

  *#listFiles(prefix) {
    for (const name of this.#fileSystem.readdir(`${this.#root}/${prefix}`)) {
      if (name === "." || name === ".." || IGNORED_NAME_PATTERN.test(name)) continue;
      const stat = this.#fileSystem.lstat(`${this.#root}/${prefix}${name}`);
      if (this.#fileSystem.isDir(stat.mode)) yield* this.#listFiles(`${prefix}${name}/`);
      else if (this.#fileSystem.isFile(stat.mode)) yield [prefix + name, stat];
    }
  }
}

function getSignature({ ino, mtime, size }) {
  return `${ino} ${+mtime} ${size}`;
}
