import { type Document, isCollection, isMap, isNode, LineCounter, visit } from "yaml";
import { messageOf } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { findManifestKind, MANIFEST_KINDS } from "../engines/manifests.ts";
import { Field, type ManifestKind, type Path } from "../model/manifest.ts";
import { parseLeniently, readPlainYaml } from "./lenient-yaml.ts";

const NAMES_A_KIND = new RegExp(`\\bkind["']?\\s*:\\s*["']?(${MANIFEST_KINDS.map(({ name }) => name).join("|")})\\b`);
/** An engine's parameters have the same braces, and so have the Go templates of a script that calls kubectl. */
const HELM_VALUE = /\{\{[^{}]*\.(Values|Release|Chart)\b/;
const TEMPLATE = "it is a template, such as Helm's, so the values that it gives are unknown";

/** A syntax tree takes about fifty times its text's memory, so only those last used are kept. */
const MOST_TEXT_PARSED = 256 * 1024;
/** A note can name a line in each of two files. */
const LEAST_FILES_PARSED = 3;
const trees = new Map<ManifestFile, Document[]>();
let textParsed = 0;

export interface Manifest {
  root: Field;
  kind: ManifestKind;
  file: ManifestFile;
  /** Its index among the file's YAML documents. */
  document: number;
}

/** A file of YAML or JSON, with the manifests in it that can hold steps. */
export class ManifestFile {
  /** Each document as plain data, with a copy in place of each alias. */
  readonly values: unknown[] = [];
  readonly manifests: Manifest[] = [];
  private readonly lines = new LineCounter();

  constructor(
    readonly name: string,
    readonly text: string,
    /** Why it cannot be read. */
    readonly fault?: { reason: string; line?: number; isTemplate?: true },
  ) {
    if (!namesAKind(text)) return;
    const plain = HELM_VALUE.test(text) ? undefined : readPlainYaml(text);
    this.fault = plain ? undefined : this.findFault();
    if (this.fault) return;
    try {
      this.values = plain ?? this.documents.map((document) => JSON.parse(JSON.stringify(document.toJS() ?? null)));
    } catch (error) {
      this.fault = { reason: `it cannot be read: ${clean(messageOf(error))}` };
    }
    for (const [document, value] of this.values.entries()) this.collect(new Field(value), document);
  }

  /** Its syntax trees, which most files never need. */
  get documents(): Document[] {
    const documents = trees.get(this) ?? parseLeniently(this.text);
    if (!trees.delete(this)) textParsed += this.text.length;
    trees.set(this, documents);
    for (const file of trees.keys()) {
      if (textParsed <= MOST_TEXT_PARSED || trees.size <= LEAST_FILES_PARSED) break;
      trees.delete(file);
      textParsed -= file.text.length;
    }
    return documents;
  }

  /** The line of this place, or of as much of its path as the file spells out. */
  findLine(document: number, path: Path): number {
    const node = this.documents[document]?.getIn(path, true);
    if (isNode(node) && node.range) return this.countLines(node.range[0]);
    return path.length > 0 ? this.findLine(document, path.slice(0, -1)) : 1;
  }

  private countLines(end: number): number {
    if (this.lines.lineStarts.length === 0)
      for (const { index } of this.text.matchAll(/(?<=^|\n|\r(?!\n))/g)) this.lines.addNewLine(index);
    return this.lines.linePos(end).line;
  }

  private collect(object: Field, document: number): void {
    const kind = findManifestKind(object);
    if (kind) this.manifests.push({ root: new Field(object.value, object.path), kind, file: this, document });
    else if (object.at("kind").text?.endsWith("List"))
      for (const item of object.at("items").items) this.collect(item, document);
  }

  private findFault(): ManifestFile["fault"] {
    const [error] = this.documents.flatMap(({ errors }) => errors);
    const isTemplate =
      HELM_VALUE.test(this.text) ||
      (error
        ? /^\s*\{\{|:\s+\{\{|\{%/m.test(this.text)
        : /[-:,[]\s*\{\{/.test(this.text) && this.documents.some(hasBareBraces));
    if (isTemplate) return { reason: TEMPLATE, isTemplate };
    return error && { reason: `it is not valid YAML: ${clean(error.message)}`, line: this.countLines(error.pos[0]) };
  }
}

/** A folder may hold any other YAML and JSON, which is not worth parsing and need not be valid. */
export function namesAKind(text: string): boolean {
  return NAMES_A_KIND.test(text);
}

/** To YAML, `{{ x }}` without quotes is a map whose key is a map. */
function hasBareBraces(document: Document): boolean {
  let isFound = false;
  visit(document, {
    Pair(_, { key }, parents) {
      isFound ||= isCollection(key) && isMap(parents.at(-1));
    },
  });
  return isFound;
}
